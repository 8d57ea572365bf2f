"""A report as text."""

from .protocols import Report

PSEUDO_LABEL_NOTE = "* The model was trained on these videos, with a model's masks as labels."


def get_columns(report: Report) -> list[str]:
    return [key for key, value in report.items() if isinstance(value, int | float)]


def build_table_rows(report: Report) -> list[tuple[str, Report]]:
    """Return a label and the metrics for each video, then for the whole report."""
    pseudo_labeled = set(report.get("pseudo_labelled", ()))
    rows = [(name + " *" * (row["video"] in pseudo_labeled), row) for name, row in report["videos"].items()]
    return [*rows, ("overall" + " *" * bool(pseudo_labeled), report)]


def format_metric(value: float, decimals: int = 2) -> str:
    return str(value) if isinstance(value, int) else f"{value:.{decimals}f}"


def format_table(report: Report) -> str:
    columns, rows = get_columns(report), build_table_rows(report)
    cells = [
        ("", columns),
        *((name, [format_metric(row[column]) for column in columns]) for name, row in rows),
    ]
    width = max(len(name) for name, _ in rows)
    lines = [f"{name:<{width}}" + "".join(f" {value:>10}" for value in values) for name, values in cells]
    return "\n".join(lines + [PSEUDO_LABEL_NOTE] * bool(report.get("pseudo_labelled")))
