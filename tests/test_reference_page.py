import runpy
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from support import ROOT


@pytest.fixture(scope="module")
def generator():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "tools" / "generate_reference.py")))


def test_reference_page_is_current(generator):
    committed = generator.REFERENCE_PATH.read_text(encoding="utf-8")
    assert committed == generator.build_reference(), "run `python tools/generate_reference.py`"


def test_entry_lists_types_defaults_and_descriptions(generator):
    @dataclass
    class Example:
        """Summary.

        Attributes:
            size: First line,
                second line.
        """

        __module__ = "oast_mm.example"
        size: int | None
        mode: str = "a"

    heading, description, table = generator.format_entry("Example", Example)
    assert (heading, description) == ("### `Example`", "Summary.")
    assert table.splitlines()[2:] == [
        r"| `size` | `int \| None` |  | First line, second line. |",
        "| `mode` | `str` | `'a'` |  |",
    ]
