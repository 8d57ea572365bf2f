import pytest
from support import make_panning_frames, make_square_mask, run_tool, write_images


def test_masks_that_follow_the_motion_are_steady_and_flickering_ones_are_not(tmp_path, capsys):
    write_images(tmp_path / "videos" / "a", make_panning_frames(5, step=4))
    write_images(tmp_path / "steady" / "a", [make_square_mask(left=40 - 4 * n) for n in range(5)])
    write_images(
        tmp_path / "flicker" / "a", [make_square_mask(left=40 - 4 * n, side=20 * (n != 2)) for n in range(5)]
    )
    assert run_tool("stability.py", tmp_path / "videos", tmp_path / "steady", tmp_path / "flicker") == 0
    scores = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    assert scores == pytest.approx([100, 50], abs=1)
