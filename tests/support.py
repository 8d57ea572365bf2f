"""Helpers that tests import."""

import os
import runpy
import sys
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np
import pytest
import torch

from oast_mm.fileio.images import write_image

ROOT = Path(__file__).parents[1]
QUICK = ROOT / "configs" / "quick" / "oast_mobilevit3d.py"
REFERRING_QUICK = QUICK.with_name("referformer.py")
REFERRING_BENCHMARKS = {"ref_youtube_vos", "ref_davis17", "mevis", "refcoco"}
DATA = Path(os.environ.get("OAST_MM_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_onnxruntime = pytest.mark.skipif(not find_spec("onnxruntime"), reason="onnxruntime is not installed")
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="set OAST_MM_TEST_DATA to the directory of real data"
)


def make_texture(height, width, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 8 + 2, width // 8 + 2, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def make_panning_frames(count=5, size=(64, 96), step=2, seed=0):
    """Frames whose content moves left by ``step`` pixels each time."""
    scene = make_texture(size[0], size[1] + step * count, seed)
    return [np.ascontiguousarray(scene[:, step * n : step * n + size[1]]) for n in range(count)]


def make_square_mask(size=(64, 96), left=30, top=20, side=20):
    mask = np.zeros(size, bool)
    mask[top : top + side, left : left + side] = True
    return mask


def write_images(directory, images, name="{:05d}.png"):
    directory.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        write_image(directory / name.format(index), image)
    return directory


def write_video(
    path, images, codec="libx264", pix_fmt="yuv420p", times=None, prepare=None, **container_options
):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", **container_options) as container:
        stream = container.add_stream(codec, 25)
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *images[0].shape[:2], pix_fmt
        if times:
            stream.cctx.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            if times:
                frame.pts, frame.time_base = times[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def run_tool(name, *arguments):
    """Run a script of `tools/` in this process, which spares its imports, and return the exit status."""
    script = str(ROOT / "tools" / name)
    with mock.patch.object(sys, "argv", [script, *map(str, arguments)]), pytest.raises(SystemExit) as stop:
        runpy.run_path(script, run_name="__main__")
    return stop.value.code


def are_weights_equal(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def read_file_contents(directory):
    return {file.relative_to(directory): file.read_bytes() for file in directory.rglob("*") if file.is_file()}
