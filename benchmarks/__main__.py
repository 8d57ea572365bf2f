"""Print the speed and memory tables of docs/speed.md. Run it on an idle machine."""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from statistics import median

from .measuring import ProcessCost, Row, call_in_subprocess, run_python

_DEMO = Path(__file__).parents[1] / "oast_mm" / "assets" / "bunny.mp4"
_FRAME_COUNTS = dict(fast=800, balanced=100, best=100)
_API_SCRIPT = """
import sys, oast_mm
for result in oast_mm.Inferencer(sys.argv[1])(sys.argv[2]):
    print(result.mask.any(), flush=True)
"""


class Tables:
    """Each ``measure_*`` method yields a table's header and then its rows."""

    def __init__(self, video_paths: Sequence[Path], masks: Path | None, directory: Path) -> None:
        self.video_paths, self.masks, self.directory = video_paths, masks, directory

    def measure_models(self) -> Iterator[Row]:
        yield "Model", "Video", "Frames", "Seconds", "FPS", "Over the baseline", "Peak GB"
        yield (
            "Baseline",
            "",
            1,
            f"{self._baseline_seconds:.2f}",
            f"{1 / self._baseline_seconds:.2f}",
            "1x",
            "",
        )
        for model, frame_count in _FRAME_COUNTS.items():
            self._warm_up(model)
            for video_paths in (
                [self.video_paths] if model == "fast" else [[video_path] for video_path in self.video_paths]
            ):
                name = video_paths[0].stem if len(video_paths) == 1 else "all, in turn"
                yield (
                    model,
                    name,
                    frame_count,
                    *self._format_throughput(
                        self._run_segment(model, self._get_clip(frame_count, video_paths)), frame_count
                    ),
                )

    def measure_interfaces(self) -> Iterator[Row]:
        yield "Model", "Interface", "Seconds", "FPS", "Over the baseline", "Peak GB"
        for model in ("fast", "balanced"):
            self._warm_up(model)
            clip = self._get_clip(frame_count := _FRAME_COUNTS[model], self.video_paths[:1])
            config, source = (
                self.directory / "one_video.py",
                dict(_delete_=True, type="VideoFolder", root=str(clip)),
            )
            config.write_text(
                f'_base_ = "oast_mm::oast/{model}.py"\ntest_evaluator = []\n'
                f"test_dataloader = dict(dataset=dict(source={source!r}))\n"
            )
            yield model, "Command line", *self._format_throughput(self._run_segment(model, clip), frame_count)
            yield (
                model,
                "Python",
                *self._format_throughput(run_python("-c", _API_SCRIPT, model, clip), frame_count),
            )
            tested = run_python(
                "tools/test.py", config, model, "--work-dir", self.directory / f"test-{model}"
            )
            yield model, "tools/test.py", *self._format_throughput(tested, frame_count)

    def measure_start(self) -> Iterator[Row]:
        yield "Latency of", "Seconds"
        yield "--help", f"{run_python('-m', 'oast_mm', '--help').seconds:.2f}"
        for model in ("fast", "balanced"):
            self._warm_up(model)
            clip = self._get_clip(10, self.video_paths[:1])
            for label, run in (
                ("All masks of 10 frames from the command line", partial(self._run_segment, model, clip)),
                ("The first of them from Python", partial(run_python, "-c", _API_SCRIPT, model, clip)),
            ):
                yield f"{label}, {model}", f"{median(run().first_output_seconds for _ in range(3)):.2f}"

    def measure_scaling(self) -> Iterator[Row]:
        yield "Model", "Input", "Seconds", "Peak GB", "Time ratio", "Memory ratio"
        self._warm_up("fast")
        first = None
        for frame_count, size in ((200, (480, 854)), (2000, (480, 854)), (200, (2160, 3840))):
            cost = self._run_segment("fast", self._get_clip(frame_count, self.video_paths[:1], size))
            first = first or cost
            ratios = f"{cost.seconds / first.seconds:.2f}", f"{cost.gigabytes / first.gigabytes:.2f}"
            yield (
                "fast",
                f"{frame_count} frames at {size[0]}p",
                f"{cost.seconds:.1f}",
                f"{cost.gigabytes:.2f}",
                *ratios,
            )

    def measure_training(self) -> Iterator[Row]:
        yield "Config", "Seconds per iteration", "Data loading time"
        # Few frames, so that the timed iterations read the bundled model's features from the cache.
        clip, data_directory = self._get_clip(3, self.video_paths[:1]), self.directory / "mine"
        self._run_segment("fast", clip)
        shutil.copytree(
            self.directory / "out" / "masks" / clip.stem, data_directory / "spread-masks" / clip.stem
        )
        (data_directory / "videos").mkdir()
        shutil.copy(clip, data_directory / "videos")
        for name in ("oast/finetune", "quick/oast_mobilevit3d", "quick/referformer"):
            options = ["--work-dir", self.directory / name, "--data-root", self.directory, "--cfg-options"]
            options += ["train_cfg.max_iters=50", "log_processor.window_size=25"]
            run_python("tools/train.py", f"configs/{name}.py", *options)
            lines = next(self.directory.glob(f"{name}/*/vis_data/scalars.json")).read_text().splitlines()
            last = [step for step in map(json.loads, lines) if "loss" in step][-1]
            total, data_time = last["time"], last["data_time"]
            yield f"{name}.py", f"{total:.2f}", f"{data_time / total:.0%}"

    def measure_conv3d(self) -> Iterator[Row]:
        yield "3D MobileViT-S at 384x640", "Seconds", "With Conv3d", "Speed", "Relative difference"
        yield from call_in_subprocess("networks.compare_with_conv3d")

    def measure_scoring(self) -> Iterator[Row]:
        yield "Metric, reference", "Seconds", "Reference seconds", "Speed", "Difference"
        if self.masks is None:
            self._run_segment("fast", self._get_clip(200, self.video_paths))
        yield from call_in_subprocess(
            "scoring.compare_with_references", self.masks or self.directory / "out" / "masks", self.directory
        )

    def measure_referring(self) -> Iterator[Row]:
        yield "ReferFormer, ResNet-50, 6 frames at 360p", "Seconds", "Speed", "Mask pixels that differ"
        yield from call_in_subprocess(
            "networks.compare_prompt_batching",
            *self._referformer_paths,
            self._get_clip(6, self.video_paths[:1], (360, 640)),
        )

    def measure_referring_memory(self) -> Iterator[Row]:
        yield "ReferFormer, ResNet-50", "Peak GB"
        (config, weights), clip = (
            self._referformer_paths,
            self._get_clip(300, self.video_paths[:1], (360, 640)),
        )
        cost = self._run_segment(config, clip, "--checkpoint", weights, "--text", "the animal")
        yield "300 frames at 360p", f"{cost.gigabytes:.2f}"

    @cached_property
    def _baseline_seconds(self) -> float:
        return call_in_subprocess("networks.measure_baseline")

    @cached_property
    def _referformer_paths(self) -> tuple[Path, Path]:
        return call_in_subprocess("networks.write_random_referformer", self.directory)

    def _get_clip(
        self, frame_count: int, video_paths: Sequence[Path], size: tuple[int, int] = (480, 854)
    ) -> Path:
        path = self.directory / f"{video_paths[0].stem}-{len(video_paths)}-{frame_count}-{size[0]}.mp4"
        return (
            path
            if path.exists()
            else call_in_subprocess("measuring.write_clip", path, video_paths, frame_count, size)
        )

    def _run_segment(self, model: str | Path, clip: Path, *options: object) -> ProcessCost:
        return run_python(
            "-m",
            "oast_mm",
            "segment",
            clip,
            "-o",
            self.directory / "out",
            "--overwrite",
            "--model",
            model,
            *options,
        )

    def _warm_up(self, model: str) -> None:
        """Runs the model once, so that downloads and conversions are not timed."""
        self._run_segment(model, self._get_clip(1, self.video_paths[:1]), "--no-adapt")

    def _format_throughput(self, cost: ProcessCost, frame_count: int) -> Row:
        rate = frame_count / cost.seconds
        return (
            f"{cost.seconds:.1f}",
            f"{rate:.2f}",
            f"{rate * self._baseline_seconds:.1f}x",
            f"{cost.gigabytes:.2f}",
        )


def print_table(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        print("\n" * (index == 0) + "| " + " | ".join(map(str, row)) + " |", flush=True)
        if index == 0:
            print("| --- " * len(row) + "|")


def main() -> None:
    names = [name.removeprefix("measure_") for name in vars(Tables) if name.startswith("measure_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--footage", nargs="+", type=Path, default=[_DEMO], help="videos or frame directories"
    )
    parser.add_argument(
        "--masks", type=Path, help="<video>/<frame>.png to time scoring on (default: predicted masks)"
    )
    args = parser.parse_args()
    print(f"{os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as directory:
        tables = Tables(args.footage, args.masks, Path(directory))
        for name in args.tables:
            print_table(getattr(tables, f"measure_{name}")())


if __name__ == "__main__":
    main()
