"""The paper's figure 4."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from oast_mm.fileio.atomic import write_atomically


def plot_shift(
    path: Path, features: Mapping[str, tuple[np.ndarray, np.ndarray]], distances: Mapping[str, float]
) -> None:
    """Plots each model's domain distance, and its features on their first two principal components."""
    figure = Figure(figsize=(4 * (1 + len(features)), 3.6), layout="constrained")
    bars, *scatters = figure.subplots(1, 1 + len(features))
    bars.bar_label(
        bars.bar([f"model {n + 1}" for n in range(len(distances))], list(distances.values())), fmt="%.3g"
    )
    bars.set_title("Distance between domains")
    for model_index, (axes, (name, domains)) in enumerate(
        zip(scatters, features.items(), strict=True), start=1
    ):
        pooled = np.concatenate(domains)
        center = pooled.mean(axis=0)
        components = np.linalg.svd(pooled - center, full_matrices=False).Vh[:2]
        for label, marker, values in zip(("labeled", "unlabeled"), "ox", domains, strict=True):
            axes.scatter(*((values - center) @ components.T).T, s=14, alpha=0.6, marker=marker, label=label)
        axes.set_title(
            f"Model {model_index}: {'/'.join(Path(name).parts[-2:])}", fontsize=9, parse_math=False
        )
        axes.legend()
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=110, format=path.suffix[1:] or "png")
