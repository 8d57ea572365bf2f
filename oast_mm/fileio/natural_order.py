"""Sorting file names by the numbers in them."""

import re
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted, ns

# Dates and versions, which have several dots, do not match.
_NUMBER = re.compile(r"(?<!\d)(?<!\d\.)(\d+)(?:\.(\d+))?(?!\.?\d)")


def sort_by_integers(paths: Iterable[Path]) -> list[Path]:
    """Sort with each run of digits read as an integer, ignoring case."""
    return natsorted(paths, key=lambda path: (path.stem, path.name), alg=ns.IGNORECASE)


def sort_naturally(paths: Iterable[Path]) -> list[Path]:
    """Sort ``frame_9`` before ``frame_10``, ``cam1.9`` before ``cam1.10``, and ``t_0.25`` before ``t_0.5``.

    Digits after a dot are a decimal fraction unless one name has a trailing zero there, as ``cam1.10`` has.
    Then they are a counter or a fixed-width fraction, and both sort correctly as integers.
    """
    paths = list(paths)
    fractions = [fraction for path in paths for _, fraction in _NUMBER.findall(path.name)]
    if not any(fractions) or any(len(fraction) > 1 and fraction.endswith("0") for fraction in fractions):
        return sort_by_integers(paths)
    width = max(map(len, fractions))

    def pad_fractions(path: Path) -> tuple[str, str]:
        name = path.name if path.suffix[1:2].isdecimal() else path.stem
        return _NUMBER.sub(lambda match: f"{match[1]}.{match[2] or '':0<{width}}", name), path.name

    return natsorted(paths, key=pad_fractions, alg=ns.IGNORECASE)
