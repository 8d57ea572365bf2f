"""Cut-out objects, their motion, and drawing them into a scene."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from .scene import Generator, Scene, sample_color, sample_log_uniform, sample_smooth_noise

_PADDING = 3  # transparent pixels around a sprite, so that interpolation fades out at its border
_GRID_SIZE = (12, 12)  # deformation is computed on this grid


@dataclass(frozen=True)
class Sprite:
    """``pixels`` is (h, w, 4) uint8 RGBA with straight alpha."""

    pixels: np.ndarray

    @classmethod
    def from_mask(cls, image: np.ndarray, mask: np.ndarray) -> tuple[Sprite, np.ndarray]:
        """The object under a non-empty boolean ``mask``, and the (x, y) of its center in ``image``."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = np.s_[top : top + height, left : left + width]
        center = np.array([left + (width - 1) / 2, top + (height - 1) / 2])
        return cls(np.dstack([image[box], mask[box] * np.uint8(255)])), center

    @classmethod
    def sample_blob(cls, rng: Generator) -> Sprite:
        """A nearly uniform body with thin limbs, as laboratory animals and cells appear from above."""
        alpha = np.zeros((96, 96), np.uint8)
        for _ in range(rng.integers(1, 4)):
            center, axes = rng.integers(38, 58, 2).tolist(), rng.integers((14, 8), (32, 18)).tolist()
            cv2.ellipse(alpha, center, axes, rng.uniform(0, 40), 0, 360, 255, -1)
        for _ in range(rng.integers(0, 7) * (rng.random() < 0.4)):
            cv2.line(alpha, (48, 48), rng.integers(0, 96, 2).tolist(), 255, 2)
        texture = sample_smooth_noise(rng, (7, 7), alpha.shape)[..., None] * rng.uniform(0, 25)
        return cls.from_mask((texture + sample_color(rng)).clip(0, 255).astype(np.uint8), alpha > 0)[0]

    @property
    def long_edge(self) -> int:
        return max(self.pixels.shape[:2])

    def resize(self, long_edge: float) -> Sprite:
        size = np.maximum(np.array(self.pixels.shape[1::-1]) * long_edge / self.long_edge, 2).astype(int)
        interpolation = cv2.INTER_AREA if long_edge < self.long_edge else cv2.INTER_LINEAR
        return Sprite(cv2.resize(self.pixels, size.tolist(), interpolation=interpolation))

    def augment(self, rng: Generator, background_color: np.ndarray) -> Sprite:
        """Flip it, and move its colors toward the background's, so that contrast does not give it away."""
        pixels = self.pixels[:, :: rng.choice((-1, 1))].copy()
        weight = rng.uniform(0, 0.7) ** 2
        colors = pixels[..., :3] * np.float32((1 - weight) * sample_log_uniform(rng, 0.45, 1.3))
        pixels[..., :3] = (colors + weight * background_color).clip(0, 255)
        return Sprite(pixels)

    def fill(self, color: float, opacity: float) -> Sprite:
        """The blurred silhouette in one gray level."""
        pixels = np.full_like(self.pixels, color)
        pixels[..., 3] = cv2.GaussianBlur(self.pixels[..., 3], (0, 0), 0.01 * self.long_edge + 0.3) * opacity
        return Sprite(pixels)


@dataclass(frozen=True)
class Trajectory:
    """A sprite's pose over time, in pixels and frames. At time 0 it is undeformed, at ``center``.

    Attributes:
        pause: The object stands still between these two times.
        oscillation: (rows, columns, 2) amplitudes of a periodic deformation.
        matrix: A constant 2x2 transform, such as the shear of a shadow.
    """

    center: np.ndarray
    velocity: np.ndarray
    oscillation: np.ndarray
    matrix: np.ndarray
    frequency: float = 0.0
    phase: float = 0.0
    growth_rate: float = 0.0
    angular_velocity: float = 0.0
    pause: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def make_static(cls, center: np.ndarray, angle: float = 0.0) -> Trajectory:
        return cls(center, np.zeros(2), np.zeros((*_GRID_SIZE, 2), np.float32), _make_rotation(angle))

    def add_sway(self, rng: Generator, long_edge: float) -> Trajectory:
        """The small motion of a person or an animal that stays in one position."""
        field = sample_smooth_noise(rng, (3, 3), _GRID_SIZE, 2) + rng.standard_normal(2, np.float32)
        return replace(
            self,
            oscillation=field * max(0.3, long_edge * sample_log_uniform(rng, 0.001, 0.02)),
            frequency=sample_log_uniform(rng, 0.05, 0.5),
            phase=rng.uniform(0, 2 * np.pi),
        )

    def add_travel(self, rng: Generator, long_edge: float, direction: float | None = None) -> Trajectory:
        """Translation along ``direction`` in radians, by default a random one; rigid half of the time."""
        speed = np.clip(long_edge * sample_log_uniform(rng, 0.006, 0.25), 0.2, 24)
        direction = rng.uniform(0, 2 * np.pi) if direction is None else direction
        return replace(
            self.add_sway(rng, 2 * long_edge) if rng.random() < 0.5 else self,
            velocity=speed * np.array([np.cos(direction), np.sin(direction)]),
            growth_rate=rng.normal(0, 0.004),
            angular_velocity=rng.normal(0, 0.03) * (rng.random() < 0.2),
            pause=(-rng.uniform(0, 14), rng.uniform(0, 14)) if rng.random() < 0.12 else (0.0, 0.0),
        )

    def get_pose(self, time: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The center, the 2x2 transform and the deformation field."""
        elapsed = time - np.clip(time, *self.pause)
        matrix = np.exp(self.growth_rate * elapsed) * _make_rotation(self.angular_velocity * elapsed)
        swing = np.sin(self.frequency * elapsed + self.phase) - np.sin(self.phase)
        return self.center + self.velocity * elapsed, matrix @ self.matrix, self.oscillation * swing


def draw_sprite(scene: Scene, sprite: Sprite, trajectory: Trajectory) -> np.ndarray:
    """Draw it over every frame. Returns the (H, W) boolean mask that it covers at time 0."""
    pixels = np.pad(sprite.pixels, ((_PADDING, _PADDING), (_PADDING, _PADDING), (0, 0)), "edge")
    pixels[..., 3] = cv2.GaussianBlur(np.pad(sprite.pixels[..., 3], _PADDING), (0, 0), 0.6)
    half_size = (np.array(pixels.shape[1::-1]) - 1) / 2
    mask = np.zeros(scene.size, bool)
    for time, frame in scene.frames.items():
        center, matrix, deformation = trajectory.get_pose(time)
        extent = np.abs(matrix) @ half_size + np.abs(deformation).max()
        left, top = np.maximum(center - extent, 0).astype(int)
        right, bottom = np.minimum(center + extent + 1, scene.size[::-1]).astype(int)
        if right - left < 1 or bottom - top < 1:
            continue
        size, inverse = (int(right - left), int(bottom - top)), np.linalg.inv(matrix)
        affine = np.column_stack([inverse, inverse @ ((left, top) - center) + half_size])
        layer = cv2.warpAffine(pixels, affine, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        if deformation.any():
            displacement = cv2.resize(deformation.astype(np.float32), size)
            layer = cv2.remap(layer, displacement, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
        alpha, region = layer[..., 3] / np.float32(255), frame[top:bottom, left:right]
        region[:] = cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), region, alpha, 1 - alpha)
        if time == 0:
            mask[top:bottom, left:right] = alpha > 0.45
    return mask


def draw_shadow(scene: Scene, sprite: Sprite, trajectory: Trajectory, shear: np.ndarray) -> None:
    """A shadow from the sprite's lower edge. ``shear`` is its tip's (x, y) in heights, then opacity."""
    matrix = np.array([[1, -shear[0]], [0, -shear[1]]])
    lower_edge = np.array([0, 0.45 * sprite.pixels.shape[0]])
    center = trajectory.center + lower_edge - matrix @ lower_edge
    draw_sprite(scene, sprite.fill(0, shear[2]), replace(trajectory, center=center, matrix=matrix))


def draw_wake(scene: Scene, rng: Generator, sprite: Sprite, trajectory: Trajectory) -> None:
    """Foam or dust that trails the sprite."""
    height, width = max(4, sprite.pixels.shape[0] // 2), int(sprite.long_edge * rng.uniform(1, 2.5))
    envelope = np.outer(np.hanning(height), np.hanning(width))
    density = sum(sample_smooth_noise(rng, (cells, 3 * cells), (height, width)) for cells in (3, 8, 20))
    pixels = np.full((height, width, 4), rng.uniform(170, 255), np.uint8)
    pixels[..., 3] = 255 * (envelope * (1.2 + 0.6 * density)).clip(0, 1)
    offset = np.array([-0.4 * width * np.sign(trajectory.velocity[0]), 0.4 * sprite.pixels.shape[0]])
    trail = replace(trajectory, center=trajectory.center + offset).add_sway(rng, 6 * width)
    draw_sprite(scene, Sprite(pixels), trail)


def _make_rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
