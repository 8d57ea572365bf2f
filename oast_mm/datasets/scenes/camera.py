"""The camera of a composed scene: its motion, and the defects of its image."""

import cv2
import numpy as np

from .scene import Generator, Scene, sample_log_uniform


def move_camera(scene: Scene, rng: Generator) -> None:
    """Shake, pan and zoom around time 0, whose frame and labels stay as they are."""
    height, width = scene.size
    shake = sample_log_uniform(rng, 0.1, 2)
    pan = rng.normal(0, (1, 0.4)) * sample_log_uniform(rng, 0.3, 8) * (rng.random() < 0.7)
    zoom_rate = rng.normal(0, 0.003) * (rng.random() < 0.4)
    for time in scene.frames.keys() - {0}:
        matrix = cv2.getRotationMatrix2D(
            (width / 2, height / 2), rng.normal(0, shake / 10), 1 + zoom_rate * time
        )
        matrix[:, 2] += pan * time + rng.normal(0, shake, 2)
        scene.frames[time] = cv2.warpAffine(
            scene.frames[time], matrix, (width, height), borderMode=cv2.BORDER_REFLECT
        )


def degrade_frames(scene: Scene, rng: Generator, probability: float) -> None:
    """Apply low resolution, grayscale, haze, flicker, noise and compression, each with about ``probability``.

    Frames may end up smaller than the labels, which keep their resolution.
    """
    is_small, is_gray, is_hazy, flickers, is_noisy, is_compressed = rng.random(6) < probability * np.array(
        [1.1, 0.8, 0.7, 0.5, 1.4, 1.2]
    )
    scale = min(1, rng.uniform(170, 380) / max(scene.size)) if is_small else 1
    contrast = rng.uniform(0.25, 0.85) if is_hazy else 1
    haze_level, quality = (1 - contrast) * rng.uniform(20, 220), int(rng.integers(25, 85))
    noise_level, blur = sample_log_uniform(rng, 0.7, 7), rng.uniform(0.3, 1) * is_small
    cv2.setRNGSeed(int(rng.integers(2**31)))
    for time, frame in scene.frames.items():
        if scale < 1:
            frame = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            frame = cv2.GaussianBlur(frame, (0, 0), blur)
        if is_gray:
            frame = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        frame = cv2.convertScaleAbs(
            frame, alpha=contrast * (1 + flickers * rng.normal(0, 0.02)), beta=haze_level
        )
        if is_noisy:
            noise = cv2.randn(np.empty(frame.shape[:2], np.int16), 0, noise_level)
            frame = cv2.add(frame, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
        if is_compressed:
            frame = cv2.imdecode(
                cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR
            )
        scene.frames[time] = frame
