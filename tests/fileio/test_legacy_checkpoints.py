import argparse
import io
import os
import pickle
import random
from collections import Counter

import pytest
import torch
from support import are_weights_equal

from oast_mm.errors import CheckpointError
from oast_mm.fileio.checkpoints import read_checkpoint
from oast_mm.fileio.legacy_checkpoints import read_legacy_checkpoint


def serialize_legacy(content):
    torch.save(content, buffer := io.BytesIO(), _use_new_zipfile_serialization=False)
    return buffer.getvalue()


def make_training_checkpoint():
    matrix = torch.arange(12.0).reshape(3, 4)
    weights = torch.nn.BatchNorm1d(2).state_dict() | dict(
        matrix=matrix,
        transposed=matrix.T,
        sliced=matrix[1:, ::2],
        broadcast=torch.arange(3).expand(2, 3),
        half=matrix.half(),
        bfloat=matrix.bfloat16(),
        boolean=matrix > 4,
        empty=torch.zeros(0, 2),
        parameter=torch.nn.Parameter(matrix + 1),
    )
    arguments = argparse.Namespace(lr=1e-4, device=torch.device("cpu"), names={"a"}, path=None)
    return dict(model=weights, args=arguments, lr_scheduler=dict(milestones=Counter([3, 5])), epoch=5)


def test_tensors_keep_their_values_and_dtypes(tmp_path):
    checkpoint = make_training_checkpoint()
    (tmp_path / "a.pth").write_bytes(serialize_legacy(checkpoint))
    weights = read_checkpoint(tmp_path / "a.pth")["state_dict"]
    assert are_weights_equal(weights, checkpoint["model"])
    assert all(weights[name].dtype == tensor.dtype for name, tensor in checkpoint["model"].items())


def test_callable_is_refused_and_not_executed(tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "executed"),)

    (tmp_path / "a.pth").write_bytes(serialize_legacy(dict(model={}, extra=DirectoryCreator())))
    with pytest.raises(CheckpointError, match="run code"):
        read_checkpoint(tmp_path / "a.pth")
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize(
    ("occurrence", "message"), [(1, "larger than the file"), (2, "malformed")], ids=["storage", "shape"]
)
def test_sizes_are_bounded_by_the_file(occurrence, message):
    parts = serialize_legacy(torch.zeros(201)).split(b"K\xc9")  # the opcode that pushes 201
    content = b"K\xc9".join(parts[:occurrence]) + b"J\xff\xff\xff\x7f" + b"K\xc9".join(parts[occurrence:])
    with pytest.raises(ValueError, match=message):
        read_legacy_checkpoint(content)


def test_oversized_broadcast_is_refused():
    with pytest.raises(ValueError, match="larger than its storage"):
        read_legacy_checkpoint(serialize_legacy(torch.zeros(1).expand(1 << 20, 1 << 20)))


def test_every_truncation_is_refused():
    content = serialize_legacy(dict(weight=torch.ones(3)))
    for length in range(len(content)):
        with pytest.raises((ValueError, pickle.UnpicklingError)):
            read_legacy_checkpoint(content[:length])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # invalid escape sequences in text opcodes
def test_mutated_files_are_parsed_or_refused():
    generator, original = random.Random(0), serialize_legacy(make_training_checkpoint())
    outcomes = Counter()
    for _ in range(1500):
        content = bytearray(original)
        for _ in range(generator.randint(1, 3)):
            start, source = (generator.randrange(len(content)) for _ in range(2))
            replacement = generator.choice([generator.randbytes(1), original[source : source + 8], b""])
            content[start : start + generator.randint(0, 2)] = replacement
        try:
            read_legacy_checkpoint(bytes(content))
            outcomes["parsed"] += 1
        except ValueError, pickle.UnpicklingError:
            outcomes["refused"] += 1
    assert outcomes["parsed"] > 0 and outcomes["refused"] > 0
