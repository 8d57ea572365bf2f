"""What stands out or moves in a scene but is no object: fixtures, water, weather and captions."""

import string

import cv2
import numpy as np

from oast_mm.structures.frame import Size

from .scene import Generator, Scene, sample_color, sample_log_uniform, sample_smooth_noise
from .sprites import Sprite, Trajectory, draw_sprite

_CHARACTERS = list(string.ascii_lowercase * 2 + string.digits + " " * 10 + ":.-")


def make_plain_background(rng: Generator, size: Size) -> np.ndarray:
    """(H, W, 3) uint8: a wall, a floor or a dish under uneven light."""
    shading = sample_smooth_noise(rng, (3, 3), size) * rng.uniform(0, 20)
    texture = sample_smooth_noise(rng, (60, 80), size) * sample_log_uniform(rng, 0.3, 8)
    return ((shading + texture)[..., None] + sample_color(rng)).clip(0, 255).astype(np.uint8)


def draw_fixtures(image: np.ndarray, rng: Generator) -> None:
    """Disks and quadrilaterals of any size, such as arenas, windows, doors and boards, in place."""
    frame_size = np.array(image.shape[1::-1])
    center, radius = rng.normal(0.5, 0.12, 2) * frame_size, rng.uniform(0.3, 0.9) * frame_size.min()
    for _ in range(rng.integers(1, 5)):
        mask = np.zeros(image.shape[:2], np.uint8)
        axes = radius * rng.uniform(0.75, 1.1, 2)
        if rng.random() < 0.5:
            cv2.ellipse(mask, center.astype(int).tolist(), axes.astype(int).tolist(), 0, 0, 360, 255, -1)
        else:
            corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) + rng.normal(0, 0.05, (4, 2))
            cv2.fillPoly(mask, [(center + corners * axes * rng.uniform(0.4, 1, 2)).astype(np.int32)], 255)
        alpha = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.5, 2)) / np.float32(255)
        image[:] = cv2.blendLinear(make_plain_background(rng, image.shape[:2]), image, alpha, 1 - alpha)
        radius *= rng.uniform(0.3, 0.9)
        if rng.random() < 0.5:
            center = rng.random(2) * frame_size


def add_waves(scene: Scene, rng: Generator) -> None:
    """Ripple and flicker a random region, as water, foliage or a screen does."""
    grid = (scene.size[0] // 3, scene.size[1] // 3)
    region = (2 * sample_smooth_noise(rng, (3, 3), grid) + rng.uniform(-1, 2)).clip(0, 1)[..., None]
    rows = int(sample_log_uniform(rng, 6, 50))
    cells = (rows, max(2, int(rows * rng.uniform(0.15, 1.2))))
    cosine, sine = (sample_smooth_noise(rng, cells, grid, 3) for _ in range(2))
    amplitude = np.float32([*[sample_log_uniform(rng, 0.5, 6)] * 2, sample_log_uniform(rng, 1, 16)])
    frequency, drift = sample_log_uniform(rng, 0.08, 0.9), rng.normal(0, 0.6, 2) * (rng.random() < 0.4)
    for time, frame in scene.frames.items():
        field = amplitude * (np.cos(frequency * time) * cosine + np.sin(frequency * time) * sine)
        field[..., :2] += drift * time - amplitude[:2] * cosine[..., :2]
        x, y, brightness = cv2.split(cv2.resize((region * field).astype(np.float32), scene.size[::-1]))
        flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        warped = cv2.remap(frame, x, y, flags, borderMode=cv2.BORDER_REFLECT)
        frame[:] = cv2.add(warped, cv2.merge([brightness] * 3), dtype=cv2.CV_8U)


def add_precipitation(scene: Scene, rng: Generator) -> None:
    """Rain or snow: streaks that are independent from frame to frame."""
    count, streak = int(sample_log_uniform(rng, 10, 400)), rng.normal((0, 4), 3)
    opacity, thickness, gray = rng.uniform(0.2, 0.8), int(rng.integers(1, 3)), rng.choice((30, 240, 240))
    for frame in scene.frames.values():
        starts = rng.random((count, 1, 2)) * scene.size[::-1]
        lines = np.concatenate([starts, starts + streak], axis=1).astype(np.int32)
        layer = cv2.polylines(frame.copy(), list(lines), False, [int(gray)] * 3, thickness)
        cv2.addWeighted(layer, opacity, frame, 1 - opacity, 0, frame)


def add_occluder(scene: Scene, rng: Generator, background: np.ndarray) -> None:
    """A post or a piece of furniture with the background's texture, in front of every object."""
    mask = np.zeros(scene.size, np.uint8)
    start, end = (rng.random((2, 2)) * scene.size[::-1]).astype(int).tolist()
    cv2.line(mask, start, end, 1, int(sample_log_uniform(rng, 3, 50)))
    texture = cv2.convertScaleAbs(background, alpha=rng.uniform(0.4, 1.2))
    for frame in scene.frames.values():
        cv2.copyTo(texture, mask, frame)
    scene.occlude_instances(mask > 0)


def add_captions(scene: Scene, rng: Generator) -> None:
    """Subtitles, lower thirds, clocks and logos, fixed to the screen or scrolling."""
    for _ in range(rng.integers(1, 4)):
        is_logo = rng.random() < 0.35
        width = rng.uniform(0.05, 0.18) if is_logo else rng.uniform(0.15, 0.9)
        sprite = _make_caption(rng, is_logo).resize(width * scene.size[1])
        center_y = rng.choice(
            [rng.uniform(0.72, 0.96), rng.uniform(0.03, 0.2), rng.random()], p=(0.6, 0.3, 0.1)
        )
        center = np.array([rng.uniform(width / 2, 1 - width / 2), center_y]) * scene.size[::-1]
        trajectory = Trajectory.make_static(center)
        if rng.random() < 0.12:
            trajectory.velocity[0] = rng.normal(0, 4)
        frames = scene.frames
        if rng.random() < 0.25:  # it appears during the clip
            start_time = -rng.integers(0, 12)
            frames = {time: frame for time, frame in frames.items() if time >= start_time}
        mask = draw_sprite(Scene(frames, scene.instance_map, scene.subject_map), sprite, trajectory)
        scene.occlude_instances(mask)


def _make_caption(rng: Generator, is_logo: bool) -> Sprite:
    text = "".join(rng.choice(_CHARACTERS, rng.integers(1, 5) if is_logo else rng.integers(6, 32)))
    text = rng.choice(list(string.ascii_uppercase)) + (
        text.upper() if is_logo or rng.random() < 0.3 else text.title()
    )
    font, thickness = int(rng.choice((0, 2, 3, 4))), int(rng.integers(1, 5))
    (width, height), _ = cv2.getTextSize(text, font, 1.2, thickness)
    margin_x, margin_y = int(rng.integers(6, 30)), int(rng.integers(8, 40 if is_logo else 22))
    size = (height + 2 * margin_y, width + 2 * margin_x)
    colors, alpha = np.full((*size, 3), sample_color(rng), np.uint8), np.zeros(size, np.uint8)
    if rng.random() < 0.6:
        opacity = int(rng.choice((255, 255, 170)))
        if is_logo and rng.random() < 0.6:
            half_size = (size[1] // 2, size[0] // 2)
            cv2.ellipse(alpha, half_size, half_size, 0, 0, 360, opacity, -1)
        else:
            alpha[:] = opacity
    origin, text_color = (margin_x, margin_y + height), [255] * 3 if rng.random() < 0.6 else sample_color(rng)
    cv2.putText(colors, text, origin, font, 1.2, text_color, thickness, cv2.LINE_AA)
    cv2.putText(alpha, text, origin, font, 1.2, 255, thickness + int(rng.integers(0, 4)), cv2.LINE_AA)
    return Sprite(np.dstack([colors, alpha]))
