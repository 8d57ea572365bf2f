"""The files in ``records`` hold the records that ``oast-mm segment`` wrote in those versions."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from support import make_panning_frames, write_images
from torch import nn

from oast_mm.apis.model_zoo import load_config
from oast_mm.apis.requests import build_request, load_default_settings
from oast_mm.fileio.atomic import write_json
from oast_mm.fileio.cache import compute_digest
from oast_mm.fileio.records import Record, read_record
from oast_mm.fileio.sources import open_source
from oast_mm.inference.provenance import build_provenance
from oast_mm.outputs.directory import OutputDirectory
from oast_mm.outputs.record_migration import is_same_request

REQUESTS = {
    "fast": dict(model="fast"),
    "fast-options": dict(model="fast", options=["inference.window=10", "inference.key_frames.gap=3"]),
    "balanced": dict(),
    "balanced-no-adapt": dict(model="balanced", adapt=False),
    "best": dict(model="best"),
    "other-option": dict(options=["inference.window=11"]),
    "other-encoder": dict(encoder="my-encoder"),
    "other-checkpoint": dict(checkpoint=__file__),
    "all-objects": dict(objects="all"),
}


def read_released_records(version):
    return json.loads((Path(__file__).with_name("records") / f"{version}.json").read_text())


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_released_results_are_finished_for_the_same_request_only(version, tmp_path):
    source = open_source(write_images(tmp_path / "clip", make_panning_frames(2)))
    write_images(tmp_path / "masks" / "clip", make_panning_frames(2))
    output = OutputDirectory(tmp_path, ["masks"], dict(version="9.0", weights="retrained", settings={}))
    # The fingerprint as those versions computed it.
    fingerprint = compute_digest(
        [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in source.files]
    )
    for stored_name, record in read_released_records(version).items():
        write_json(tmp_path / "records" / "clip.json", record | dict(input_fingerprint=fingerprint))
        for name, arguments in REQUESTS.items():
            output.request = build_request(**arguments)
            assert output.is_finished("clip", source) == (name == stored_name), (stored_name, name)
    output.request = build_request(**REQUESTS[stored_name])
    os.utime(source.files[0], (0, 0))
    assert not output.is_finished("clip", source)


@pytest.mark.parametrize(
    ("window", "same_weights", "expected"), [(10, True, True), (11, True, False), (10, False, False)]
)
def test_a_config_file_is_compared_by_its_changes_to_a_packaged_model(
    window, same_weights, expected, tmp_path
):
    write_json(tmp_path / "records" / "clip.json", read_released_records("0.2.0")["fast-options"])
    stored, config = read_record(tmp_path, "clip"), tmp_path / "mine.py"
    config.write_text(
        f"_base_ = 'oast_mm::oast/fast.py'\ninference = dict(window={window}, key_frames=dict(gap=3))"
    )
    provenance = build_provenance(load_config(config), nn.Module())
    provenance |= dict(weights=stored.weights) if same_weights else {}
    current = Record("", request=build_request(str(config), __file__), **provenance)
    assert is_same_request(stored, current, load_default_settings) == expected


def test_a_stored_request_identifies_results_across_versions():
    stored = Record("", request=build_request(options=["a=1", "b=2"]), version="0.4.0", weights="old")
    upgraded = replace(stored, request=build_request("balanced", options=["b=2", "a=1"]), version="0.5.0")
    assert is_same_request(stored, upgraded, load_default_settings)
    assert not is_same_request(stored, replace(upgraded, request=build_request()), load_default_settings)
    # Within one version, other weights or settings mean that a config was edited.
    assert not is_same_request(stored, replace(stored, weights="new"), load_default_settings)
