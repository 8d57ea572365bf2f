from PIL import Image
from support import QUICK, make_panning_frames, make_square_mask, write_images

from oast_mm.cli.main import main


def test_check_dataset_draws_training_samples(tmp_path, capsys):
    assert main(["check-dataset", str(QUICK), "-o", str(tmp_path / "samples.png")]) == 0
    assert "test 0 (GeneratedClips): 3 videos, 21 frames, 21 masks (0 empty)" in capsys.readouterr().out
    assert Image.open(tmp_path / "samples.png").entropy() > 5


def test_check_dataset_reports_each_error(tmp_path, capsys):
    for name in ("valid", "corrupt", "transposed"):
        write_images(tmp_path / name / "Imgs", make_panning_frames(2))
        write_images(tmp_path / name / "ground-truth", [make_square_mask()])
    command = ["check-dataset", str(tmp_path), "--layout", "MCL", "-o", str(tmp_path / "samples.png")]
    assert main(command) == 0
    (tmp_path / "corrupt" / "Imgs" / "00001.png").write_text("x")
    write_images(tmp_path / "transposed" / "ground-truth", [make_square_mask().T])
    assert main(command) == 1
    corrupt_error, size_error = capsys.readouterr().err.splitlines()
    assert "00001.png: cannot be read" in corrupt_error
    assert "is 64x96, but its frame is 96x64" in size_error


def test_cache_flow_computes_each_frame_once(capsys):
    for count in (21, 0):
        assert main(["cache-flow", str(QUICK), "--cfg-options", "flow.estimator.preset=ultrafast"]) == 0
        assert f"test: computed flow for {count} frames" in capsys.readouterr().out


def test_eval_reads_the_native_benchmark_layout(tmp_path, capsys):
    write_images(tmp_path / "FBMS" / "Testset" / "cats", make_panning_frames(3), "cats_{}.jpg")
    write_images(
        tmp_path / "FBMS" / "Testset" / "cats" / "GroundTruth", [make_square_mask()], "cats_00{}.pgm"
    )
    write_images(tmp_path / "pred" / "cats", [make_square_mask(left=40)] * 3, "cats_{}.png")
    assert (
        main(
            ["eval", str(tmp_path / "pred"), str(tmp_path / "FBMS"), "--layout", "FBMS", "--protocol", "fbms"]
        )
        == 0
    )
    assert capsys.readouterr().out.splitlines()[-1].split()[2] == "33.33"
