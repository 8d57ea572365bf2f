"""The scene types, and the rule that labels them.

The subject is whatever travels or sways by itself. A rigidly static object is background beside a subject,
and is the subject only where it dominates a shot in which nothing moves. Small moving things beside a
dominant subject are background. Shadows, wakes, water, weather and captions are never objects.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from oast_mm.fileio.masks import VOID
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.ops.views import resize_to_max_size

from . import distractors
from .camera import degrade_frames, move_camera
from .library import SceneLibrary, find_empty_box, read_instance_map, remove_objects
from .scene import Generator, Scene, sample_log_uniform
from .sprites import Sprite, Trajectory, draw_shadow, draw_sprite, draw_wake

_SCENE_SIZE = 512  # the long edge of composed scenes
_DOMINANT_AREA_RATIO = 0.08


@dataclass
class SceneComposer:
    """Draws one `Scene` per call.

    Attributes:
        weights: The relative frequency of each type. ``video`` is a labeled video frame with its real
            neighbors; ``video_with_objects`` adds pasted objects to one; ``video_background`` has pasted
            objects, or none, on an empty crop of one; ``image`` animates the objects of a labeled image;
            ``background`` has pasted objects, or none, on a static background.
    """

    library: SceneLibrary
    flow: FlowPipeline
    weights: Mapping[str, float] = field(
        default_factory=lambda: dict(
            video=0.28, video_with_objects=0.06, video_background=0.1, image=0.26, background=0.3
        )
    )

    def __call__(self, rng: Generator) -> Scene:
        builders: dict[str, Callable[[Generator], Scene]] = dict(
            video=self._compose_video,
            video_with_objects=self._compose_video_with_objects,
            video_background=self._compose_video_background,
            image=self._compose_image,
            background=self._compose_background,
        )
        weights = np.array(list(self.weights.values()))
        scene_type = rng.choice(list(self.weights), p=weights / weights.sum())
        scene = builders[scene_type](rng)
        if rng.random() < 0.06:
            distractors.add_precipitation(scene, rng)
        if not scene_type.startswith("video") and rng.random() < 0.35:
            move_camera(scene, rng)
        if rng.random() < 0.2:
            distractors.add_captions(scene, rng)
        degrade_frames(scene, rng, dict(video=0.15, image=0.25).get(scene_type, 0.4))
        return scene

    def _compose_video(self, rng: Generator) -> Scene:
        video, index = self.library.sample_video_frame(rng)
        step = int(rng.choice((1, -1, 2, -2), p=(0.5, 0.35, 0.1, 0.05)))
        offsets = self._sample_offsets(rng, lambda offset: 0 <= index + step * offset < len(video.files))
        frames = {offset: video.read_frame(index + step * offset) for offset in offsets}
        frames = {offset: self.flow.resize_image(frame) for offset, frame in frames.items()}
        instance_map = read_instance_map(video, index, frames[0])
        return Scene(frames, instance_map, (instance_map > 0).astype(np.uint8))

    def _compose_video_with_objects(self, rng: Generator) -> Scene:
        scene = _crop_scene(self._compose_video(rng), np.s_[:, :])
        long_edge = max(24, *cv2.boundingRect(scene.subject_map)[2:])
        self._add_subjects(
            scene, rng, int(rng.integers(1, 4)), long_edge * rng.uniform(0.5, 1), sway_probability=0
        )
        return scene

    def _compose_video_background(self, rng: Generator) -> Scene:
        scene = self._compose_video(rng)
        # The margin keeps the video's own objects out of the neighboring frames' crops too.
        occupied = cv2.dilate(scene.subject_map, np.ones((31, 31), np.uint8)) > 0
        if (box := find_empty_box(occupied, rng)) is None:
            return scene
        scene = _crop_scene(scene, box)
        if rng.random() < 0.85:
            self._add_population(scene, rng, sway_probability=0)
        return scene

    def _compose_image(self, rng: Generator) -> Scene:
        image, instance_map = self.library.sample_image(rng, 0.15)
        if rng.random() < 0.12:  # a single image, whose salient object is the subject
            return Scene({0: image}, instance_map, (instance_map > 0).astype(np.uint8))
        image = _resize_scene_image(image)
        instance_map = cv2.resize(instance_map, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        is_dominant, role = (instance_map > 0).mean() > _DOMINANT_AREA_RATIO, rng.random()
        if role < 0.3:
            scene = Scene.from_image(image, self._sample_offsets(rng))
            scene.instance_map = instance_map
            has_other_subjects = role < (0.12 if is_dominant else 0.27)
            labels = (VOID, 0) if has_other_subjects else (1, VOID)
            is_very_large = (instance_map > 0).mean() > 2 * _DOMINANT_AREA_RATIO
            scene.subject_map[instance_map > 0] = labels[
                not (is_very_large if has_other_subjects else is_dominant)
            ]
            if has_other_subjects:
                self._add_subjects(scene, rng, int(rng.integers(1, 3)), sample_log_uniform(rng, 60, 260), 0)
            return scene
        scene = Scene.from_image(remove_objects(image, instance_map > 0), self._sample_offsets(rng))
        if rng.random() < 0.2:
            distractors.add_waves(scene, rng)
        if rng.random() < 0.2:
            self._add_static_objects(scene, rng, 150)
        long_edge = max(24, *cv2.boundingRect(instance_map)[2:])
        has_clutter = is_dominant and rng.random() < 0.12
        if has_clutter:
            self._add_subjects(scene, rng, int(rng.integers(1, 9)), long_edge * 0.07, 0, subject_label=0)
        labeled_frame, pasted_mask = scene.frames[0].copy(), scene.instance_map > 0
        for object_id in np.unique(instance_map[instance_map > 0]):
            sprite, center = Sprite.from_mask(image, mask := instance_map == object_id)
            trajectory = Trajectory.make_static(center)
            add_motion = trajectory.add_sway if role < 0.6 else trajectory.add_travel
            draw_sprite(scene, sprite, add_motion(rng, sprite.long_edge * 0.6))
            scene.add_instance(mask, 1)
        # The labeled frame keeps the photograph's own outlines, in place of the inpainted margin.
        original_mask = cv2.dilate(instance_map, np.ones((9, 9), np.uint8)) * (
            ~pasted_mask | (instance_map > 0)
        )
        scene.frames[0] = cv2.copyTo(image, original_mask, labeled_frame)
        if not has_clutter and rng.random() < 0.25:
            self._add_subjects(scene, rng, int(rng.integers(1, 3)), long_edge * rng.uniform(0.5, 0.9), 0.4)
        return scene

    def _compose_background(self, rng: Generator) -> Scene:
        background = _resize_scene_image(self.library.sample_background(rng))
        if rng.random() < 0.15:
            distractors.draw_fixtures(background, rng)
        scene = Scene.from_image(background, self._sample_offsets(rng))
        if rng.random() < 0.35:
            distractors.add_waves(scene, rng)
        is_empty = rng.random() < 0.18
        if rng.random() < 0.45:
            self._add_static_objects(scene, rng, 90 if is_empty else 220)
        if not is_empty:
            self._add_population(scene, rng, sway_probability=0.15)
            if rng.random() < 0.2:
                distractors.add_occluder(scene, rng, background)
        return scene

    def _sample_offsets(
        self, rng: Generator, exists: Callable[[int], bool] = lambda offset: True
    ) -> list[int]:
        """The frames that the flow pipeline reads around a random position in a clip of random length."""
        length = int(sample_log_uniform(rng, 10, 160))
        position = int(rng.integers(length))
        available = [offset for offset in range(-position, length - position) if exists(offset)]
        return self.flow.select_offsets(available)

    def _add_population(self, scene: Scene, rng: Generator, sway_probability: float) -> None:
        """One subject, a group, or a crowd; the more objects, the smaller."""
        count = int(rng.choice((1, rng.integers(2, 5), rng.integers(5, 25)), p=(0.36, 0.36, 0.28)))
        long_edge = sample_log_uniform(rng, 18, 440 / count**0.5)
        self._add_subjects(scene, rng, count, long_edge, sway_probability * (long_edge > 45))

    def _add_subjects(
        self,
        scene: Scene,
        rng: Generator,
        count: int,
        long_edge: float,
        sway_probability: float,
        subject_label: int = 1,
    ) -> None:
        """Paste moving objects of about ``long_edge`` pixels, larger and in front toward the bottom."""
        is_top_view = rng.random() < 0.1
        sprites = [
            Sprite.sample_blob(rng) if is_top_view else self.library.sample_sprite(rng)
            for _ in range(min(count, int(rng.integers(1, 5))))
        ]
        centers = rng.uniform(0.0, 1.0, (count, 2)) if count > 1 else rng.normal(0.5, 0.22, (1, 2)).clip(0, 1)
        if count > 1 and rng.random() < 0.5:  # a group, whose members overlap
            centers = centers[0].clip(0.2, 0.8) + (centers - 0.5) * min(1, long_edge * count**0.6 / 350)
        perspective = 0 if is_top_view else rng.uniform(0, 1.6)
        direction = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else None
        shear = np.array(
            [rng.normal(0, 0.7), rng.choice((-1, 1)) * rng.uniform(0.15, 0.7), rng.uniform(0.2, 0.8)]
        )
        has_shadows, has_wakes = rng.random(2) < (0.4, 0.12)
        layers = []
        for index, center in enumerate(centers[centers[:, 1].argsort()]):
            size = np.clip(long_edge * np.exp(perspective * (center[1] - 0.5) + rng.normal(0, 0.15)), 9, 480)
            sprite = (
                sprites[index % len(sprites)]
                .resize(size)
                .augment(rng, scene.frames[0][::16, ::16].mean((0, 1)))
            )
            angle = rng.uniform(0, 2 * np.pi) if is_top_view else rng.normal(0, 0.08)
            trajectory = Trajectory.make_static(center * scene.size[::-1], angle)
            if rng.random() < sway_probability:
                trajectory = trajectory.add_sway(rng, 1.5 * size)
            else:
                trajectory = trajectory.add_travel(rng, size, direction)
            if has_shadows:
                draw_shadow(scene, sprite, trajectory, shear)
            if has_wakes and count < 5:
                draw_wake(scene, rng, sprite, trajectory)
            layers.append((sprite, trajectory))
        for sprite, trajectory in layers:
            scene.add_instance(draw_sprite(scene, sprite, trajectory), subject_label)

    def _add_static_objects(self, scene: Scene, rng: Generator, max_long_edge: float) -> None:
        """Parked objects, so that pasting alone does not mark an object as the subject."""
        sprite = self.library.sample_sprite(rng)
        for _ in range(rng.integers(1, 5)):
            if rng.random() < 0.5:
                sprite = self.library.sample_sprite(rng) if rng.random() < 0.9 else Sprite.sample_blob(rng)
            resized = sprite.resize(sample_log_uniform(rng, 20, max_long_edge))
            trajectory = Trajectory.make_static(rng.random(2) * scene.size[::-1])
            augmented = resized.augment(rng, scene.frames[0][::16, ::16].mean((0, 1)))
            scene.add_instance(draw_sprite(scene, augmented, trajectory), 0)


def _resize_scene_image(image: np.ndarray) -> np.ndarray:
    scale = _SCENE_SIZE / max(image.shape[:2])
    if scale < 1:
        return resize_to_max_size(image, _SCENE_SIZE)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)


def _crop_scene(scene: Scene, box: tuple[slice, slice]) -> Scene:
    """The crop, at the size of composed scenes."""
    frames = {time: _resize_scene_image(frame[box]) for time, frame in scene.frames.items()}
    instance_map, subject_map = (
        cv2.resize(labels[box], frames[0].shape[1::-1], interpolation=cv2.INTER_NEAREST)
        for labels in (scene.instance_map, scene.subject_map)
    )
    return Scene(frames, instance_map, subject_map)
