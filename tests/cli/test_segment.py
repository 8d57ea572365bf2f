import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from support import QUICK, make_panning_frames, read_file_contents, run_tool, write_images, write_video

from oast_mm.cli.main import main
from oast_mm.fileio.sources import open_source


def test_masks_overlay_and_coco_for_a_video_and_a_frame_directory(segment, clips, tmp_path):
    times = [0, 40, 200, 230]
    write_video(tmp_path / "in" / "odd.mkv", make_panning_frames(4, (63, 95)), pix_fmt="yuv444p", times=times)
    shutil.copytree(clips.videos()[0].path, tmp_path / "in" / "frames")
    (tmp_path / "in" / "frames" / "00005.png").rename(tmp_path / "in" / "frames" / "last.png")
    assert segment(tmp_path / "in", "--no-adapt", "--save", "masks,overlay,coco,probabilities") == 0
    out = tmp_path / "out"
    assert sorted(file.name for file in (out / "masks" / "odd").iterdir()) == [
        f"0000{n}.png" for n in range(4)
    ]
    assert Image.open(out / "masks" / "odd" / "00003.png").size == (95, 63)
    mask = np.array(Image.open(out / "masks" / "frames" / "last.png"))
    assert set(np.unique(mask)) == {0, 255}
    assert np.array_equal(np.array(Image.open(out / "probabilities" / "frames" / "last.png")) > 127, mask > 0)
    with av.open(str(out / "overlay" / "odd.mp4")) as overlay:
        assert [round(frame.time * 1000) for frame in overlay.decode(video=0)] == times
    coco = COCO(out / "coco" / "frames.json")
    assert coco.imgs[5]["file_name"] == "last.png"
    assert np.array_equal(coco.annToMask(coco.imgToAnns[5][0]), mask > 0)


def test_the_command_without_labels_gives_the_test_loops_masks_and_score(
    segment, quick_weights, clips, tmp_path
):
    assert run_tool("test.py", QUICK, quick_weights, "--work-dir", tmp_path, "--out", tmp_path / "loop") == 0
    assert segment(shutil.copytree(clips.root, tmp_path / "unlabeled")) == 0
    assert read_file_contents(tmp_path / "out" / "masks") == read_file_contents(tmp_path / "loop" / "masks")
    assert main(["eval", str(tmp_path / "out"), str(clips.masks), "--json", str(tmp_path / "eval.json")]) == 0
    scored, tested = (json.loads((tmp_path / name).read_text()) for name in ("eval.json", "metrics.json"))
    assert scored["J&F"] == tested["davis2016/J&F"] > 85
    assert next(tmp_path.glob("*/*.log")).read_text().count("Self-tuned on") == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.mp4", "no such file"),
        ("empty.mp4", "cannot be read"),
        ("text.png", "cannot be read"),
        ("bare", "holds no"),
    ],
)
def test_bad_input_gets_one_line(name, cause, segment, tmp_path, capsys):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.png").write_text("not an image")
    (tmp_path / "bare").mkdir()
    assert segment(tmp_path / name) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line and cause in line
    assert all(path.suffix == ".lock" for path in read_file_contents(tmp_path / "out"))


@pytest.mark.parametrize(
    "option", [("--device", "abacus"), ("--save", "gif"), ("--model", "huge"), ("--checkpoint", "no.pth")]
)
def test_a_bad_option_gets_one_line(option, segment, clips, capsys):
    assert segment(clips.root, *option) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert option[1] in line


def test_one_bad_video_does_not_stop_the_rest(segment, tmp_path):
    write_video(tmp_path / "in" / "b.mp4", make_panning_frames(2))
    (tmp_path / "in" / "a.mp4").write_text("not a video")
    assert segment(tmp_path / "in", "--no-adapt") == 1
    assert [directory.name for directory in (tmp_path / "out" / "masks").iterdir()] == ["b"]


def test_a_truncated_video_keeps_its_good_frames_and_is_reported(segment, tmp_path, capsys):
    path = write_video(
        tmp_path / "a.mp4", make_panning_frames(30, step=20), options={"movflags": "faststart"}
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert segment(path, "--no-adapt", "--save", "masks,overlay") == 1
    saved = len(list((tmp_path / "out" / "masks" / "a").iterdir()))
    assert f"results for {saved} frames were saved" in capsys.readouterr().err


def test_results_are_never_mixed_or_replaced_without_overwrite(segment, tmp_path, capsys):
    clip = write_images(tmp_path / "clip", make_panning_frames(3))
    assert segment(clip, "--no-adapt", "--save", "masks,overlay") == 0
    first = read_file_contents(tmp_path / "out")
    assert segment(clip, "--no-adapt") == 0
    assert "already done" in capsys.readouterr().out
    assert segment(clip) == 1
    (clip / "00002.png").unlink()
    assert segment(clip, "--no-adapt") == 1
    assert segment(tmp_path / "out" / "masks" / "clip", "--overwrite") == 1
    assert read_file_contents(tmp_path / "out") == first
    assert segment(clip, "--no-adapt", "--overwrite") == 0
    assert sorted(path.name for path in read_file_contents(tmp_path / "out") if path.suffix != ".lock") == [
        "00000.png",
        "00001.png",
        "clip.json",
    ]


def test_help_imports_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from oast_mm.cli.main import main; main(['--help'])",
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "segment" in run.stdout
    assert "numpy" not in run.stderr


def test_an_earlier_versions_results_count_as_done_but_are_not_added_to(segment, tmp_path, capsys):
    video, record = (
        write_video(tmp_path / "a.mp4", make_panning_frames(2)),
        tmp_path / "out" / "records" / "a.json",
    )
    assert segment(video, "--no-adapt") == 0
    record.write_text(json.dumps(json.loads(record.read_text()) | dict(version="0.1.0", weights="other")))
    before = read_file_contents(tmp_path / "out")
    assert segment(video, "--no-adapt") == 0
    assert segment(video, "--no-adapt", "--save", "masks,coco") == 1
    assert "another version" in capsys.readouterr().err
    assert read_file_contents(tmp_path / "out") == before


def test_any_exception_fails_one_input_with_one_line(segment, tmp_path, capsys, monkeypatch):
    def open_unless_bad(path, frame_range):
        if path.stem == "bad":
            raise TypeError("first\nsecond")
        return open_source(path, frame_range)

    monkeypatch.setattr("oast_mm.apis.batch.open_source", open_unless_bad)
    videos = [
        write_video(tmp_path / name, make_panning_frames(2)) for name in ("bad.mp4", "x" * 251 + ".mp4")
    ]
    assert segment(tmp_path / "absent", *videos, "--no-adapt") == 1
    assert capsys.readouterr().err.splitlines() == [
        f"error: {tmp_path / 'absent'}: no such file or directory",
        f"error: {videos[0]}: TypeError: first second",
    ]
    assert len(read_file_contents(tmp_path / "out" / "masks" / videos[1].stem)) == 2


def test_nested_inputs_around_the_output_directory_are_mirrored_and_scored(segment, tmp_path, capsys):
    for day in ("day1", "day2"):
        write_video(tmp_path / day / "cage" / "trial.mp4", make_panning_frames(3))
    for _ in range(2):
        assert segment(tmp_path, "--no-adapt", "--save", "masks,overlay") == 0
    assert [line.split(": ")[:2] for line in capsys.readouterr().out.splitlines()[2:]] == [
        ["[1/2] day1/cage/trial", "already done"],
        ["[2/2] day2/cage/trial", "already done"],
    ]
    out, scores = tmp_path / "out", tmp_path / "scores.json"
    assert (
        main(list(map(str, ["eval", out, out / "masks", "--json", scores, "--report", tmp_path / "a.html"])))
        == 0
    )
    assert list(json.loads(scores.read_text())["videos"]) == ["day1/cage/trial", "day2/cage/trial"]
