import json
import sys

import numpy as np
from support import QUICK, ROOT, needs_onnxruntime

from oast_mm import Inferencer
from oast_mm.cli.main import main
from oast_mm.deploy.onnx_files import open_session
from oast_mm.fileio.sources import open_source
from oast_mm.ops.views import View


@needs_onnxruntime
def test_adapted_export_matches_adapted_inference(quick_weights, clips, tmp_path, capsys):
    video, path, option = clips.videos()[0].path, tmp_path / "model.onnx", "self_tuning.optimizer.lr=1e-3"
    command = ["export", "--model", QUICK, "--checkpoint", quick_weights, "-o", path, "--tune-on", video]
    assert main([*map(str, command), "--cfg-options", option]) == 0

    adapted, unadapted = (
        Inferencer(QUICK, quick_weights, adapt=adapt, options=[option]) for adapt in (True, False)
    )
    frame, view = next(adapted.predictor.prepare_frames(open_source(video))), View((64, 96))
    session = open_session(path)
    (exported,) = session.run(None, dict(image=frame.image, flow=view.flow(frame.motion)))
    adapted_error, unadapted_error = (
        np.abs(exported - next(model(video)).probability).mean() for model in (adapted, unadapted)
    )
    assert adapted_error < unadapted_error / 3
    assert json.loads(session.get_modelmeta().custom_metadata_map["oast_mm"])["settings"]["size"] == [64, 96]
    assert str(ROOT).encode() not in path.read_bytes()

    assert main(list(map(str, command))) == 1
    assert "already exists" in capsys.readouterr().err


def test_export_without_onnxruntime_names_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert main(["export", "-o", str(tmp_path / "model.onnx")]) == 1
    assert "export needs onnxruntime" in capsys.readouterr().err
