"""The referring layouts and configs, on minimal directory trees."""

import json

import numpy as np
import pytest
import torch
from pycocotools import mask as coco_mask
from support import (
    DATA,
    REFERRING_BENCHMARKS,
    ROOT,
    make_panning_frames,
    make_square_mask,
    needs_data,
    write_images,
)

from oast_mm.apis.model_zoo import load_config
from oast_mm.datasets.layouts.referring import MeViS, RefCOCO, RefDAVIS17, RefYouTubeVOS
from oast_mm.errors import InputError
from oast_mm.fileio.masks import read_objects, write_labels
from oast_mm.fileio.sources import open_entry
from oast_mm.registry import DATASETS, MODELS, build_component

LEFT, RIGHT = make_square_mask(left=10), make_square_mask(left=60)
FRAMES = ["00000", "00002"]


def write_text(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))


def make_expression_index(video="a", frames=FRAMES, **expression):
    return dict(videos={video: dict(frames=frames, expressions={"0": dict(exp="a café sign", **expression)})})


def encode_rle(mask):
    encoded = coco_mask.encode(np.asfortranarray(mask.view(np.uint8)))
    return dict(encoded, counts=encoded["counts"].decode())


@pytest.fixture
def root(tmp_path):
    for directory in ("train", "valid", "test"):
        write_images(
            tmp_path / "Ref-YouTube-VOS" / directory / "JPEGImages" / directory,
            make_panning_frames(3),
            "{:05d}.jpg",
        )
        content = make_expression_index(directory, **(dict(obj_id="2") if directory == "train" else {}))
        content["videos"] |= make_expression_index("test")["videos"] if directory == "valid" else {}
        write_text(
            tmp_path / "Ref-YouTube-VOS/meta_expressions" / directory / "meta_expressions.json", content
        )
    for directory in ("Ref-YouTube-VOS/train/Annotations/train", "DAVIS2017/Annotations/480p/classic-car"):
        (tmp_path / directory).mkdir(parents=True)
        for frame in FRAMES:
            write_labels(tmp_path / directory / f"{frame}.png", np.uint8(LEFT + 2 * RIGHT))

    write_images(tmp_path / "DAVIS2017/JPEGImages/480p/classic-car", make_panning_frames(3))
    write_text(tmp_path / "DAVIS2017/ImageSets/2017/val.txt", "classic-car")
    for name, encoding in dict(
        zip(RefDAVIS17._SETS, ["utf-8", "utf-8-sig", "latin-1", "utf-16"], strict=True)
    ).items():
        text = 'clasic-car 1 "a café sign"\r\nclasic-car 2 "a car"\r\n'
        write_text(tmp_path / "DAVIS2017/davis_text_annotations" / f"Davis17_{name}.txt", text, encoding)

    write_images(tmp_path / "MeViS/valid_u/JPEGImages/a", make_panning_frames(3), "{:05d}.jpg")
    write_text(tmp_path / "MeViS/valid_u/meta_expressions.json", make_expression_index(anno_id=[4, 5]))
    tracks = {"4": [encode_rle(LEFT), None], "5": [encode_rle(RIGHT), None]}
    write_text(tmp_path / "MeViS/valid_u/mask_dict.json", tracks)

    write_images(tmp_path / "coco/train2014", make_panning_frames(1), "{}.jpg")
    images = [dict(id=7, file_name="0.jpg", caption="a sign")]
    annotations = [dict(image_id=7, segmentation=[[10, 20, 30, 20, 30, 40, 10, 40]])]
    for split in ("refcoco_train", "refcoco+_train", "refcocog_train", "refcoco_val"):
        file = tmp_path / "coco" / split.split("_")[0] / f"instances_{split}.json"
        write_text(file, dict(images=images, annotations=annotations))
    return tmp_path


def test_ref_youtube_vos(root):
    (video,) = RefYouTubeVOS(root / "Ref-YouTube-VOS", "train").videos()
    assert (video.name, video.texts) == ("train/0", ("a café sign",))
    assert [frame.name for frame in open_entry(video)] == FRAMES
    assert np.array_equal(read_objects(video.masks["00002"]), RIGHT)
    assert [video.name for video in RefYouTubeVOS(root / "Ref-YouTube-VOS").videos()] == ["valid/0"]


@needs_data
def test_official_validation_index(tmp_path):
    real = (DATA / "ref-youtube-vos" / "valid-meta_expressions.json").read_text(encoding="utf-8")
    write_text(tmp_path / "meta_expressions/valid/meta_expressions.json", real)
    videos = RefYouTubeVOS(tmp_path).videos()
    assert (len(videos), len({video.path for video in videos})) == (2096, 507)


def test_ref_davis_text_encodings(root):
    assert [v.texts for v in RefDAVIS17(root / "DAVIS2017").videos()] == [("a café sign", "a car")] * 4


def test_mevis_merges_target_masks(root):
    (video,) = MeViS(root / "MeViS", "valid_u").videos()
    assert np.array_equal(read_objects(video.masks["00000"]), LEFT | RIGHT)
    assert not read_objects(video.masks["00002"]).any()


def test_refcoco(root):
    (image,) = RefCOCO(root / "coco", "refcoco+_train").videos()
    assert np.array_equal(read_objects(image.masks["0"]), LEFT)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (make_expression_index("../../elsewhere"), "cannot be the name"),
        (make_expression_index("valid", ["..\\up"]), "cannot be the name"),
        (make_expression_index("valid", ["00009"]), "frame 00009 is listed but missing"),
        ("[1, 2]", "not in the benchmark's form"),
        ("{", "not JSON"),
    ],
)
def test_invalid_expression_file_is_reported(content, cause, root):
    write_text(root / "Ref-YouTube-VOS/meta_expressions/valid/meta_expressions.json", content)
    with pytest.raises(InputError, match=cause):
        open_entry(RefYouTubeVOS(root / "Ref-YouTube-VOS").videos()[0])


@pytest.mark.parametrize("benchmark", sorted(REFERRING_BENCHMARKS))
def test_every_benchmark_lists_expressions(benchmark, root):
    cfg = load_config("referformer", data_root=root, benchmark=benchmark)
    assert all(video.texts for video in build_component(DATASETS, cfg.test_dataloader.dataset).videos)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/referformer/[bt]*.py")), ids=lambda path: path.stem
)
def test_challenge_configs_build(path, root):
    cfg = load_config(path, data_root=root)
    cfg.merge_from_dict(cfg.get("rounds", [{}])[-1].get("options", {}))
    with torch.device("meta"):
        assert (
            sum(weight.numel() for weight in build_component(MODELS, cfg.model).parameters()) == 237_587_271
        )
    dataset = build_component(DATASETS, cfg.train_dataloader.dataset)
    assert [len(dataset[n]["inputs"]) for n in (0, len(dataset) - 1)] == [5, 5]
    assert build_component(DATASETS, cfg.test_dataloader.dataset).videos
