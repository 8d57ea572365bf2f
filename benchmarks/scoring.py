"""The package's metrics against vos-benchmark and PySODMetrics, reading from files."""

import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from oast_mm.evaluation.directories import Comparison
from oast_mm.fileio.images import write_image
from oast_mm.fileio.masks import get_foreground, read_labels

from .measuring import Row, time_call


def compare_with_references(masks: Path, directory: Path) -> list[Row]:
    """``masks`` is the ground truth. The predictions are shifted and blurred copies of it."""
    import py_sod_metrics
    from vos_benchmark.benchmark import benchmark

    names = [file.relative_to(masks) for file in sorted(masks.glob("*/*.png"))]
    for name in names:
        gt_mask = get_foreground(read_labels(masks / name))
        shifted = np.roll(gt_mask, (3, 5), (0, 1))
        for mask_type, image in dict(
            gt_mask=gt_mask, hard=shifted, soft=cv2.blur(255 * shifted.view(np.uint8), (9, 9))
        ).items():
            (directory / mask_type / name).parent.mkdir(parents=True, exist_ok=True)
            write_image(directory / mask_type / name, image)

    def run_vos_benchmark() -> float:
        return benchmark([directory / "gt_mask"], [directory / "hard"], True, os.cpu_count(), verbose=False)[
            0
        ][0]

    def run_py_sod_metrics() -> float:
        measures = py_sod_metrics.Smeasure(), py_sod_metrics.Fmeasure(), py_sod_metrics.MAE()
        for name in names:
            pair = [
                cv2.imread(str(directory / mask_type / name), cv2.IMREAD_GRAYSCALE)
                for mask_type in ("soft", "gt_mask")
            ]
            for measure in measures:
                measure.step(*pair)
        return 100 * measures[0].get_results()["sm"]

    def compare_metric(
        metric: str, mask_type: str, protocol: str, name: str, reference: Callable[[], float]
    ) -> Row:
        seconds, score = time_call(
            lambda: Comparison(directory / mask_type, directory / "gt_mask", protocol).build_report()[metric]
        )
        reference_seconds, expected = time_call(reference, 1)
        return (
            f"{metric}, {name}",
            f"{seconds:.2f}",
            f"{reference_seconds:.2f}",
            f"{reference_seconds / seconds:.1f}x",
            f"{abs(score - expected):.0e}",
        )

    return [
        compare_metric("J&F", "hard", "davis2016", "vos-benchmark", run_vos_benchmark),
        compare_metric("S", "soft", "saliency-pooled", "PySODMetrics", run_py_sod_metrics),
    ]
