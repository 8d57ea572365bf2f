"""Saliency measures. All come from gray-level histograms, so each pixel is visited once."""

from typing import NamedTuple

import cv2
import numpy as np

_BETA_SQUARED = 0.3
_EPSILON = np.spacing(1)


class SaliencyScores(NamedTuple):
    """All in 0..1. ``f_curve`` holds the F-measure at each of 256 thresholds."""

    structure: float
    error: float
    adaptive_f: float
    f_curve: np.ndarray


def compute_saliency_scores(prediction: np.ndarray, gt_mask: np.ndarray) -> SaliencyScores:
    """``prediction`` is (H, W) uint8, and is first rescaled to 0..1; ``gt_mask`` is (H, W) bool."""
    quadrants = np.array(
        [
            _compute_histograms(prediction[quadrant], gt_mask[quadrant])
            for quadrant in _split_quadrants(gt_mask)
        ]
    )
    counts = quadrants.sum(axis=0)  # background, then foreground
    levels = np.arange(256) / 255
    low, high = levels[np.flatnonzero(counts.sum(axis=0))[[0, -1]]]
    if high > low:
        levels = ((levels - low) / (high - low)).clip(0, 1)
    mean = counts.sum(axis=0) @ levels / gt_mask.size
    return SaliencyScores(
        structure=_compute_s_measure(quadrants, levels, mean),
        error=(counts[0] @ levels + counts[1] @ (1 - levels)) / gt_mask.size,
        adaptive_f=float(_compute_f_measure(counts, levels >= min(2 * mean, 1))),
        f_curve=_compute_f_measure(counts, (levels * 255).astype(np.uint8)[:, None] >= np.arange(256)),
    )


def _split_quadrants(gt_mask: np.ndarray) -> list[tuple[slice, slice]]:
    """Split at the ground truth's rounded centroid, counted from 1."""
    moments = cv2.moments(gt_mask.view(np.uint8))
    x, y = (round(moments[key] / max(moments["m00"], 1)) + 1 for key in ("m10", "m01"))
    return [(rows, columns) for rows in (slice(y), slice(y, None)) for columns in (slice(x), slice(x, None))]


def _compute_histograms(prediction: np.ndarray, gt_mask: np.ndarray) -> np.ndarray:
    if gt_mask.size == 0:
        return np.zeros((2, 256))
    return cv2.calcHist([gt_mask.view(np.uint8), prediction], [0, 1], None, [2, 256], [0, 2, 0, 256]).astype(
        float
    )


def _compute_f_measure(counts: np.ndarray, is_foreground: np.ndarray) -> np.ndarray:
    """``is_foreground`` selects gray levels: (256,) for one threshold, or (256, n) for several."""
    false_positives, true_positives = counts @ is_foreground
    return (
        (1 + _BETA_SQUARED)
        * true_positives
        / np.maximum(_BETA_SQUARED * counts[1].sum() + true_positives + false_positives, _EPSILON)
    )


def _compute_s_measure(quadrants: np.ndarray, levels: np.ndarray, mean: float) -> float:
    background, foreground = quadrants.sum(axis=0)
    area_ratio = foreground.sum() / quadrants.sum()
    if area_ratio in (0, 1):
        return mean if area_ratio else 1 - mean
    objects = area_ratio * _compute_object_score(foreground, levels) + (
        1 - area_ratio
    ) * _compute_object_score(background, 1 - levels)
    regions = (
        sum(
            quadrant.sum() * _compute_similarity(quadrant, levels) for quadrant in quadrants if quadrant.any()
        )
        / quadrants.sum()
    )
    return max(0.0, (objects + regions) / 2)


def _compute_object_score(counts: np.ndarray, levels: np.ndarray) -> float:
    mean = counts @ levels / counts.sum()
    deviation = np.sqrt(counts @ (levels - mean) ** 2 / max(counts.sum() - 1, 1))
    return 2 * mean / (mean**2 + 1 + deviation)


def _compute_similarity(counts: np.ndarray, levels: np.ndarray) -> float:
    weights = counts / counts.sum()
    mean_x, mean_y = weights.sum(axis=0) @ levels, counts[1].sum() / counts.sum()
    x, y = levels - mean_x, np.array([0, 1]) - mean_y
    numerator = 4 * mean_x * mean_y * (y @ weights @ x)
    denominator = (mean_x**2 + mean_y**2) * (weights.sum(axis=0) @ x**2 + weights.sum(axis=1) @ y**2)
    return numerator / denominator if denominator > _EPSILON**1.5 else 1.0
