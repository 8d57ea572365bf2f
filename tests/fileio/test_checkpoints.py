import os
from contextlib import ExitStack

import pytest
import torch
from support import are_weights_equal

from oast_mm.errors import CheckpointError, OutputError
from oast_mm.fileio.atomic import write_atomically
from oast_mm.fileio.checkpoints import CHECKPOINT_FORMAT, load_strictly, read_checkpoint, write_checkpoint


class DirectoryCreator:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.makedirs, (self.path,)


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
def test_round_trip(name, tmp_path):
    weights = torch.nn.Linear(2, 3).state_dict()
    write_checkpoint(tmp_path / name, dict(state_dict=weights, meta=dict(iter=7)))
    content = read_checkpoint(tmp_path / name)
    assert are_weights_equal(content["state_dict"], weights)
    assert content["meta"] == dict(iter=7, format=CHECKPOINT_FORMAT)


def test_a_checkpoint_cannot_run_code_even_if_another_library_allows_it(tmp_path):
    torch.save(dict(state_dict={}, extra=DirectoryCreator(tmp_path / "ran")), tmp_path / "a.pth")
    with torch.serialization.safe_globals([os.makedirs]), pytest.raises(CheckpointError, match="run code"):
        read_checkpoint(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"some text"])
def test_other_files_are_refused(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CheckpointError, match="not a checkpoint"):
        read_checkpoint(tmp_path / name)


def test_a_later_format_is_refused(tmp_path):
    torch.save(dict(state_dict={}, meta=dict(format=CHECKPOINT_FORMAT + 1)), tmp_path / "a.pth")
    with pytest.raises(CheckpointError, match="newer"):
        read_checkpoint(tmp_path / "a.pth")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (dict(weight=torch.ones(3, 2)), "1 missing"),
        (dict(weight=torch.ones(3, 2), bias=torch.ones(3), more=torch.ones(1)), "1 unexpected"),
        (dict(weight=torch.ones(2, 2), bias=torch.ones(3)), "another shape"),
        (dict(weight=torch.ones(3, 2), bias=torch.full((3,), torch.nan)), "not finite"),
    ],
)
def test_weights_must_fit(weights, message):
    with pytest.raises(CheckpointError, match=message):
        load_strictly(torch.nn.Linear(2, 3), weights, "a.pth")


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
def test_float16_weights_load_into_float32_model(name, tmp_path):
    weights, model = torch.nn.Linear(2, 3).half().state_dict(), torch.nn.Linear(2, 3)
    write_checkpoint(tmp_path / name, dict(state_dict=weights))
    load_strictly(model, read_checkpoint(tmp_path / name)["state_dict"], name)
    assert model.weight.dtype == torch.float32 and torch.equal(model.weight, weights["weight"].float())


@pytest.mark.parametrize("meta", [[], dict(format="one"), dict(recipe=3)])
def test_corrupt_metadata_is_refused(meta, tmp_path):
    torch.save(dict(state_dict={}, meta=meta), tmp_path / "a.pth")
    with pytest.raises(CheckpointError, match="metadata is corrupt"):
        read_checkpoint(tmp_path / "a.pth")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="full"), write_atomically(tmp_path / "a.txt") as temporary_path:
        temporary_path.write_text("half")
        raise OSError("the disk is full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
def test_write_failure_raises_output_error_and_preserves_previous_checkpoint(name, tmp_path):
    resource = pytest.importorskip("resource")
    write_checkpoint(tmp_path / name, dict(state_dict=dict(weight=torch.ones(1))))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OutputError, match=f"{name}.*too large"), ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
        write_checkpoint(tmp_path / name, dict(state_dict=dict(weight=torch.zeros(1 << 20))))
    assert [read_checkpoint(file)["state_dict"]["weight"].tolist() for file in tmp_path.iterdir()] == [[1]]
