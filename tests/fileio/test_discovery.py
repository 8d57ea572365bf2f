import errno
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oast_mm.errors import InputError
from oast_mm.fileio.discovery import discover_videos, find_videos
from oast_mm.fileio.records import Record, write_record


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def find_names(*paths):
    return sorted(video.name for video in find_videos(paths))


def test_videos_at_any_depth_are_named_by_relative_path(tmp_path):
    create_files(tmp_path, "b.MP4", "a.v2/0.png", "notes.txt", ".hidden/c.mp4")
    create_files(tmp_path, "day1/cage/trial.mp4", "day2/cage/trial.mp4", "x/y/z/frames/0.jpg")
    expected = ["a.v2", "b", "day1/cage/trial", "day2/cage/trial", "x/y/z/frames"]
    assert find_names(tmp_path, tmp_path / "b.MP4") == expected


def test_videos_beside_a_thumbnail_are_found(tmp_path):
    assert find_names(create_files(tmp_path, "day/poster.jpg", "day/a.mp4")) == ["day", "day/a"]


def test_image_stacks_are_videos(tmp_path):
    pages = [Image.fromarray(np.full((8, 8), value, np.uint8)) for value in (0, 255)]
    for name in ("a.tif", "b.tif"):
        pages[0].save(tmp_path / name, save_all=True, append_images=pages[1:])
    assert find_names(tmp_path) == ["a", "b"]


def test_equal_names_from_different_inputs_are_qualified(tmp_path):
    create_files(tmp_path, "day1/cage/trial.mp4", "day2/cage/Trial.mp4", "day2/other.mp4")
    assert find_names(tmp_path / "day1", tmp_path / "day2") == ["day1/cage/trial", "day2/cage/Trial", "other"]


def test_equal_names_in_one_directory_are_an_error(tmp_path):
    with pytest.raises(InputError, match=r"a\.mp4: it and .*a\.mov would both be named 'a'"):
        find_videos([create_files(tmp_path, "a.mov", "a.mp4")])


def test_results_of_an_earlier_run_are_not_inputs(tmp_path):
    create_files(tmp_path, "a.mp4", "old/masks/x/a/0.png", "old/overlay/x/a.mp4", "old/mine.mp4")
    write_record(tmp_path / "old", "x/a", Record("fingerprint"))
    create_files(tmp_path, "study/records/b.json", "study/records/b.mp4", "study/masks/c.mp4")
    assert find_names(tmp_path) == ["a", "old/mine", "study/masks/c", "study/records/b"]


def test_each_unusable_path_gives_one_error_and_the_search_continues(tmp_path, monkeypatch):
    root = create_files(tmp_path / "in", "good.mp4", "locked/a.mp4", "sub/good.mp4")
    ambiguous = create_files(tmp_path / "ambiguous", "0.png", "clip.mp4")
    for name, target in {"broken.mp4": "absent", "self.mp4": "self.mp4", "sub/up": ".."}.items():
        (root / name).symlink_to(target)
    list_directory = Path.iterdir

    def list_unless_locked(directory):  # permissions do not restrict root
        if directory.name == "locked":
            raise PermissionError(errno.EACCES, "Permission denied")
        return list_directory(directory)

    monkeypatch.setattr(Path, "iterdir", list_unless_locked)
    discovery = discover_videos([tmp_path / "absent", root, ambiguous])
    assert [video.name for video in discovery.videos] == ["good", "sub/good", "clip"]
    assert [Path(str(error).partition(": ")[0]).name for error in discovery.errors] == [
        "absent", "broken.mp4", "self.mp4", "locked", "up", "ambiguous"
    ]  # fmt: skip
