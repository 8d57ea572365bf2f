from fractions import Fraction

import pytest

from oast_mm.fileio.timecode import advance_timecode


@pytest.mark.parametrize(
    ("timecode", "frame_count", "rate", "expected"),
    [
        ("01:02:03:04", 21, "25", "01:02:04:00"),
        ("23:59:59:23", 1, "24000/1001", "00:00:00:00"),
        ("00:00:59;29", 1, "30000/1001", "00:01:00;02"),
        ("00:09:59;29", 1, "30000/1001", "00:10:00;00"),
        ("00:00:00;00", 107_892, "30000/1001", "01:00:00;00"),
        ("00:01:59;59", 1, "60000/1001", "00:02:00;04"),
        ("noon", 0, "25", None),
    ],
)
def test_advance_timecode(timecode, frame_count, rate, expected):
    assert advance_timecode(timecode, frame_count, Fraction(rate)) == expected
