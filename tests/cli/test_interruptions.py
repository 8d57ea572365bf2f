"""Kills, full disks and several processes, all real."""

import subprocess
import sys
import time

import pytest
from support import QUICK, make_panning_frames, read_file_contents, write_video

from oast_mm.apis.batch import Batch


@pytest.fixture
def arguments(quick_weights, tmp_path):
    write_video(tmp_path / "in" / "a.mp4", make_panning_frames(3))
    model = ["--model", QUICK, "--checkpoint", quick_weights, "--no-adapt", "--save", "masks,overlay"]
    return ["-m", "oast_mm", "segment", tmp_path / "in", "-o", tmp_path / "out", *model]


def list_visible_names(directory):
    return sorted(path.name for path in directory.iterdir() if not path.name.startswith("."))


def test_a_killed_batch_resumes_after_its_finished_videos(arguments, segment, tmp_path, capsys):
    write_video(tmp_path / "in" / "b.mp4", make_panning_frames(100))
    out = tmp_path / "out"
    with subprocess.Popen([sys.executable, *arguments]) as process:
        while not any(out.glob("masks/.b.*/00002.png")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert (list_visible_names(out / "masks"), list_visible_names(out / "overlay")) == (["a"], ["a.mp4"])
    assert segment(tmp_path / "in", "--no-adapt", "--save", "masks,overlay") == 0
    assert "a: already done" in capsys.readouterr().out
    assert len(read_file_contents(out)) == 3 + 100 + 2 + 2 + 2  # masks, overlays, records and locks


@pytest.mark.parametrize("output_type", ["masks", "overlay", "coco"])
def test_a_write_that_fails_leaves_the_earlier_results(output_type, segment, tmp_path, monkeypatch, capsys):
    resource = pytest.importorskip("resource")
    segment_video, limits = Batch.segment_video, resource.getrlimit(resource.RLIMIT_FSIZE)

    def segment_with_size_limit(*arguments):  # set this late, since loading a config also writes a file
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
        try:
            return segment_video(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    arguments = [write_video(tmp_path / "a.mp4", make_panning_frames(3)), "--no-adapt", "--save", output_type]
    assert segment(*arguments) == 0
    before = read_file_contents(tmp_path / "out")
    monkeypatch.setattr(Batch, "segment_video", segment_with_size_limit)
    assert segment(*arguments, "--overwrite") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert str(tmp_path / "out" / output_type) in line and "File too large); free space" in line
    assert read_file_contents(tmp_path / "out") == before


def test_torchrun_shards_a_batch_and_a_bad_video_stops_no_other_process(arguments, tmp_path):
    write_video(tmp_path / "in" / "c.mp4", make_panning_frames(60))
    (tmp_path / "in" / "b.mp4").write_text("not a video")
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    local = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    run = subprocess.run([sys.executable, *torchrun, *local, *arguments], capture_output=True, text=True)
    assert run.returncode != 0
    assert run.stderr.count("b.mp4: cannot be read") == 1
    assert [line.split(":")[0] for line in run.stdout.splitlines()] == ["[1/2] a", "[2/2] c"]
    assert list_visible_names(tmp_path / "out" / "masks") == ["a", "c"]
