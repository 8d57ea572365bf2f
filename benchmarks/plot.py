"""Draw accuracy against speed, from the first tables of docs/results.md and docs/speed.md."""

import re
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

_DOCS = Path(__file__).parents[1] / "docs"


def _read_column(page: str, heading: str, model: str) -> list[float]:
    table = re.findall(r"(?:^\|.*\n)+", (_DOCS / page).read_text(encoding="utf-8"), re.MULTILINE)[0]
    header, _, *rows = ([cell.strip(" `*x") for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [float(row[header.index(heading)]) for row in rows if row[0] == model]


def main() -> None:
    figure = Figure((6.4, 3.8), dpi=120, layout="constrained")
    axes = figure.subplots()
    speeds = {
        model: _read_column("speed.md", "Over the baseline", model) for model in ("fast", "balanced", "best")
    }
    for model, ratios in (speeds | dict(TMO=[1.0])).items():
        (score,), is_bundled = _read_column("results.md", "J&F", model), model in speeds
        axes.plot([min(ratios), max(ratios)], [score] * 2, color="C0")
        axes.plot(median(ratios), score, "o", color="C0" if is_bundled else "gray")
        label = model if is_bundled else "TMO (published score; the baseline's speed)"
        axes.annotate(label, (median(ratios), score), (-8, 8), textcoords="offset points")
    axes.set(xscale="log", xlim=(0.7, 200), ylim=(76, 93), ylabel="DAVIS-2016 J&F")
    axes.set_xlabel("Speed over the baseline on two CPU cores (lines: range over the videos)")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(alpha=0.3)
    figure.savefig(_DOCS / "images" / "accuracy-speed.png")


if __name__ == "__main__":
    main()
