"""Test clips of any length, and time and memory measurement of commands and calls."""

import os
import pkgutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2

from oast_mm.fileio.sources import open_source

type Row = Sequence[object]


class ProcessCost(NamedTuple):
    seconds: float
    gigabytes: float
    first_output_seconds: float


class Timing[Result](NamedTuple):
    seconds: float
    result: Result


def run_python(*arguments: object) -> ProcessCost:
    """Runs Python in a new process; ``first_output_seconds`` is the time to its first line of output."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        first_output_seconds = time.perf_counter() - start
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {process.args!r}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ProcessCost(time.perf_counter() - start, peak / 1e9, first_output_seconds)


def call_in_subprocess(function: str, *arguments: object) -> Any:
    """Calls ``module.function`` in a new process, because a child inherits its parent's peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_call_by_name, function, *arguments).result()


def _call_by_name(function: str, *arguments: object) -> object:
    os.dup2(2, 1)  # keeps library output out of the tables
    return pkgutil.resolve_name(f"benchmarks.{function}")(*arguments)


def time_call[Result](call: Callable[[], Result], repeats: int = 3, warmup: bool = True) -> Timing[Result]:
    """The median duration of ``repeats`` calls, after one warm-up call if ``warmup``."""
    times = []
    for _ in range(warmup + repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return Timing(statistics.median(times[warmup:]), result)


def write_clip(
    path: Path, video_paths: Sequence[Path], frame_count: int, size: tuple[int, int] = (480, 854)
) -> Path:
    """Writes H.264 with equally many frames from each video, looping short ones forward and backward."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 24, dict(crf="20", preset="veryfast"))
        stream.cctx.height, stream.cctx.width = size
        for video_path in video_paths:
            images = [frame.image for frame in islice(open_source(video_path), frame_count)]
            for image in islice(cycle(images + images[-2:0:-1]), frame_count // len(video_paths)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(image, size[::-1]))))
        container.mux(stream.encode())
    return path
