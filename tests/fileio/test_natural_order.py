from pathlib import Path

import pytest

from oast_mm.fileio.natural_order import sort_naturally


@pytest.mark.parametrize(
    "names",
    [
        "t_0.0.png t_0.25.png t_0.5.png t_1.0.png t_2.125.png t_10.5.png",
        "0.05s.jpg 0.1s.jpg 0.15s.jpg 1s.jpg 1.5s.jpg",
        "t_0.25 t_0.5 t_1",
        "clip.9.png clip.10.png clip.11.png",
        "cam1.2.png cam1.9.png cam1.10.png cam1.11.png",
        "t_0.050.png t_0.100.png t_0.125.png",
        "2024.1.9.png 2024.1.11.png 2024.2.1.png",
        "a.png a_1.png frame_9.JPG Frame_10.png",
    ],
)
def test_names_sort_by_their_numbers(names):
    expected = [Path(name) for name in names.split()]
    assert sort_naturally(reversed(expected)) == expected
