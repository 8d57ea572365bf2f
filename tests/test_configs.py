import pytest
import torch
from support import (
    REFERRING_BENCHMARKS,
    REFERRING_QUICK,
    ROOT,
    make_panning_frames,
    make_square_mask,
    write_images,
    write_video,
)

from oast_mm.apis.dataset_tools import get_dataset_configs
from oast_mm.apis.model_zoo import load_config
from oast_mm.engine import StrictRunner
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.inference.base import build_predictor
from oast_mm.registry import DATASETS, build_component

CONFIGS = sorted([*ROOT.glob("configs/oast/*.py"), *ROOT.glob("configs/quick/*.py")])
CONFIGS.remove(REFERRING_QUICK)
BENCHMARKS = sorted(
    {file.stem for file in ROOT.glob("configs/_base_/benchmarks/*.py")} - REFERRING_BENCHMARKS
)


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    """A minimal version of every dataset that the configs name."""
    root = tmp_path_factory.mktemp("data")
    for frames, masks in [
        *((f"{name}/JPEGImages/480p/a", f"{name}/Annotations/480p/a") for name in ("DAVIS2016", "DAVIS2017")),
        *((f"{name}/a/Imgs", f"{name}/a/ground-truth") for name in ("DAVSOD", "ViSal", "MCL")),
        *((f"stills/{name}.zip/images", f"stills/{name}.zip/masks") for name in ("ECSSD", "DUTS-TR")),
        ("YouTube-VOS/train/JPEGImages/a", "YouTube-VOS/train/Annotations/a"),
        ("YouTube-Objects/a/data/1/shots/1/images", "YouTube-Objects/a/data/1/shots/1/labels"),
        ("FBMS/Testset/a", "FBMS/Testset/a/GroundTruth"),
        ("SegTrackv2/JPEGImages/a", "SegTrackv2/GroundTruth/a"),
    ]:
        write_images(root / frames, make_panning_frames(3))
        write_images(root / masks, [make_square_mask()] * 3)
    for path in (
        "DAVIS2016/ImageSets/train.txt",
        "DAVIS2016/ImageSets/val.txt",
        "DAVIS2017/ImageSets/val.txt",
    ):
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text("a")
    for name in ["bear", *load_config("balanced").set_aside]:
        write_video(root / "davis-train" / "videos" / f"{name}.mp4", make_panning_frames(3))
        for masks in ("davis-train/masks", "work_dirs/spread-masks"):
            write_images(root / masks / name, [make_square_mask()])
    for name in ["bear", *load_config("oast_mm::oast/scenes.py").development_videos]:
        write_video(root / "davis2017-train" / "videos" / f"{name}.mp4", make_panning_frames(3))
        write_images(root / "davis2017-train" / "masks" / name, [make_square_mask()])
    for videos, masks in (("videos", "spread-masks"), ("test-videos", "test-masks")):
        write_video(root / "mine" / videos / "a.mp4", make_panning_frames(3))
        write_images(root / "mine" / masks / "a", [make_square_mask()])
    return root


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_config_builds(path, data_root, tmp_path, monkeypatch):
    monkeypatch.chdir(data_root)
    cfg = load_config(path, [f"work_dir={tmp_path}"], data_root)
    assert callable(FlowPipeline(**cfg.flow).estimator)
    for settings in cfg.get("rounds", ()):
        cfg.train_dataloader.dataset.sources = [dict(settings.label[0], masks="mine/spread-masks")]
    for dataset in get_dataset_configs(cfg).values():
        if "flow" in dataset:  # RAFT's weights would be a download
            dataset["flow"] = dict(cfg.flow, estimator=dict(type="DISFlow"))
    runner = StrictRunner.from_cfg(cfg)
    sample = runner.train_loop.dataloader.dataset[0]
    size = (266, 266) if path.stem == "scenes_cpu" else cfg.inference.size  # it trains on smaller views
    assert sample["inputs"]["flow"].shape == (*size, 2 * len(cfg.flow.offsets))
    assert (runner.train_loop.unlabelled_dataloader is None) == (runner.model.discriminator is None)
    assert isinstance(runner.build_optim_wrapper(cfg.optim_wrapper).optimizer, torch.optim.AdamW)
    if cfg.self_tuning and cfg.test_cfg:
        adapter = build_predictor(cfg, runner.model).create_session(()).create_adapter(cfg.self_tuning)
        adapter.reset_state()
        assert adapter.student_parameters


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_benchmark_option_replaces_the_test_set(benchmark, data_root):
    cfg = load_config(
        ROOT / "configs" / "quick" / "oast_mobilevit3d.py", data_root=data_root, benchmark=benchmark
    )
    videos = build_component(DATASETS, cfg.test_dataloader.dataset).videos
    assert [len(video.masks) for video in videos] == ([1] * 6 if "set_aside" in benchmark else [3])
