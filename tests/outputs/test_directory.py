import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import make_panning_frames, make_square_mask, write_images

from oast_mm.errors import OutputError
from oast_mm.fileio.records import OUTPUT_SUBDIRECTORIES, read_record
from oast_mm.fileio.sources import open_source
from oast_mm.outputs.directory import OutputDirectory
from oast_mm.outputs.writers import WRITERS
from oast_mm.structures.frame import FrameResult


@pytest.fixture
def source(tmp_path):
    return open_source(write_images(tmp_path / "clip", make_panning_frames(2)))


def make_output(root, *save, weights="a", overwrite=False):
    return OutputDirectory(root / "out", save, dict(version="1", weights=weights, settings={}), overwrite)


def write_results(output, name, source, callback=lambda: None):
    with output.open_writers(name, source) as write_result:
        for frame in source:
            write_result(FrameResult(frame.index, frame.name, frame.size, np.float32(make_square_mask())))
        callback()


def list_outputs(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def test_discovery_knows_every_output_type():
    assert WRITERS.keys() <= OUTPUT_SUBDIRECTORIES


@pytest.mark.parametrize("second_type", ["masks", "probabilities"])
def test_concurrent_runs_keep_both_outputs_and_merge_the_record(second_type, source, tmp_path):
    second_is_writing = threading.Event()
    with ThreadPoolExecutor() as pool:
        futures = []

        def start_second_run():
            output = make_output(tmp_path, second_type)
            futures.append(pool.submit(write_results, output, "clip", source, second_is_writing.set))
            assert not second_is_writing.wait(0.2)

        write_results(make_output(tmp_path, "masks", "coco"), "clip", source, start_second_run)
        futures[0].result()
    expected = sorted({"masks", "coco", second_type})
    assert read_record(tmp_path / "out", "clip").finished == expected
    assert make_output(tmp_path, *expected).is_finished("clip", source)


def test_cleanup_removes_only_the_locked_videos_temporary_files(source, tmp_path):
    for name in (".clip.1.partial", ".clip.2.7.partial", "..clip.1.partial"):
        write_images(tmp_path / "out" / "masks" / name, [make_square_mask()])
    write_results(make_output(tmp_path, "masks"), "clip", source)
    remaining = {path.name for path in (tmp_path / "out" / "masks").iterdir()}
    assert remaining == {"clip", ".clip.2.7.partial", "..clip.1.partial"}


@pytest.mark.parametrize("prefix", ["x" * 254, "é" * 127, "a." + "x" * 252])
def test_names_of_255_bytes(prefix, source, tmp_path):
    output = make_output(tmp_path, "masks", "coco", "overlay")
    for name in (prefix + "1", prefix + "2"):
        assert not output.is_finished(name, source)
        write_results(output, name, source)
        assert output.is_finished(name, source)
        assert list_outputs(tmp_path / "out" / "masks" / name) == ["00000.png", "00001.png"]
    assert len(list_outputs(tmp_path / "out" / "overlay")) == 2


@pytest.mark.parametrize("names", [("a", "a/b"), ("a/b", "a")])
def test_a_video_named_like_a_directory_keeps_the_nested_results(names, source, tmp_path):
    for name in names:
        write_results(make_output(tmp_path, "masks"), name, source)
    write_results(make_output(tmp_path, "masks", weights="b", overwrite=True), "a", source)
    expected = ["a/00000.png", "a/00001.png", "a/b/00000.png", "a/b/00001.png"]
    assert list_outputs(tmp_path / "out" / "masks") == expected


def test_an_input_among_the_results_is_never_overwritten(source, tmp_path):
    inside = write_images(tmp_path / "out" / "masks" / "clip", make_panning_frames(3))
    output = make_output(tmp_path, "masks", overwrite=True)
    assert "where results go" in str(output.discover_inputs([inside]).errors[0])
    with pytest.raises(OutputError, match="is also an input"):
        write_results(output, "clip", source)
    assert len(list_outputs(inside)) == 3


def test_a_record_of_a_later_format_is_refused(source, tmp_path):
    output, path = make_output(tmp_path, "masks"), tmp_path / "out" / "records" / "clip.json"
    write_results(output, "clip", source)
    path.write_text(json.dumps(json.loads(path.read_text()) | dict(format=99)))
    with pytest.raises(OutputError, match="newer oast_mm"):
        output.is_finished("clip", source)
