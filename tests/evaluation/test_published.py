import json

import numpy as np
import pytest
from support import DATA, needs_data

from oast_mm.cli.main import main
from oast_mm.evaluation.directories import Comparison
from oast_mm.evaluation.protocols import get_protocol

pytestmark = needs_data
GT_ROOT = DATA / "DAVIS2016" / "Annotations" / "480p"
PUBLISHED = DATA / "published"


def test_matnets_j_and_f(tmp_path):
    assert (
        main(["eval", str(PUBLISHED / "matnet-masks.zip"), str(GT_ROOT), "--json", str(tmp_path / "a.json")])
        == 0
    )
    computed, published = (
        json.loads(file.read_text()) for file in (tmp_path / "a.json", PUBLISHED / "matnet-scores.json")
    )
    assert computed["videos"].keys() == published["per_frame"].keys()
    for video, curves in published["per_frame"].items():
        per_frame = np.array(list(computed["videos"][video]["frames"].values())) / 100
        assert per_frame == pytest.approx(np.array([curves["J"], curves["F"]]).T, abs=0.001)
    for key, value in published["summary"].items():
        assert computed[key.removesuffix("_mean")] / 100 == pytest.approx(value, abs=0.00051)


def test_mtnets_saliency():
    published = json.loads((PUBLISHED / "mtnet-saliency-scores.json").read_text())
    for video, frames in published.items():
        for name, expected in frames.items():
            computed = get_protocol("davsod").score_frame(
                PUBLISHED / "mtnet-saliency" / video / name, [GT_ROOT / video / name]
            )
            actual = dict(
                S=computed.structure,
                MAE=computed.error,
                max_F=computed.f_curve.max(),
                adaptive_F=computed.adaptive_f,
            )
            assert actual == pytest.approx(expected, abs=1e-6)

    # MTNet has no map for a video's last frame, which DAVSOD's protocol leaves out anyway.
    by_video = [[frame["S"] for frame in frames.values()] for frames in published.values()]
    report = Comparison(PUBLISHED / "mtnet-saliency", GT_ROOT, "davsod", list(published)).build_report()
    assert report["S"] == pytest.approx(100 * np.mean([np.mean(scores[1:]) for scores in by_video]))
    gt_masks = {video: {n[:-4]: [GT_ROOT / video / n] for n in frames} for video, frames in published.items()}
    report = Comparison(PUBLISHED / "mtnet-saliency", gt_masks, "saliency-pooled").build_report()
    assert report["S"] == pytest.approx(100 * np.concatenate(by_video).mean())
