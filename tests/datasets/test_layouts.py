import numpy as np
import pytest
from support import DATA, make_panning_frames, make_square_mask, needs_data, write_images, write_video

from oast_mm.datasets.layouts import list_videos
from oast_mm.datasets.layouts.directories import VideoFolder
from oast_mm.datasets.layouts.shifted import ShiftedCopies
from oast_mm.errors import InputError
from oast_mm.fileio.images import read_image
from oast_mm.fileio.masks import get_foreground, read_objects
from oast_mm.fileio.text_files import read_split_list
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.flow.stores import PrecomputedFlow, open_flow
from oast_mm.ops.regions import compute_mask_iou

MASK = make_square_mask(left=32, top=16, side=32)


def write_clip(root, frames, masks, mask_name="{:05d}.png"):
    write_images(root / frames, make_panning_frames(3), "{:05d}.jpg")
    write_images(root / masks, [MASK] * 2, mask_name)


def write_list(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read_gt_masks(video):
    return {frame: get_foreground(read_objects(files)) for frame, files in video.masks.items()}


@pytest.mark.parametrize(
    ("layout", "frames", "masks", "name"),
    [
        ("DAVIS2016", "JPEGImages/480p/cat", "Annotations/480p/cat", "cat"),
        ("DAVIS2017", "JPEGImages/480p/cat", "Annotations/480p/cat", "cat"),
        ("DAVIS2017", "JPEGImages/480p/cat", "Annotations_unsupervised/480p/cat", "cat"),
        ("YouTubeVOS", "valid/JPEGImages/cat", "valid/Annotations/cat", "cat"),
        (
            "YouTubeObjects",
            "cat/data/0001/shots/002/images",
            "cat/data/0001/shots/002/labels",
            "cat_0001_002",
        ),
        ("FBMS", "Testset/cat", "Testset/cat/GroundTruth", "cat"),
        ("DAVSOD", "cat/Imgs", "cat/GT_object_level", "cat"),
        ("ViSal", "cat/Imgs", "cat/ground-truth", "cat"),
        ("MCL", "cat/Imgs", "cat/ground-truth", "cat"),
        ("SegTrackV2", "JPEGImages/cat", "GroundTruth/cat", "cat"),
        ("FBMS", "JPEGImages/cat", "Annotations/cat", "cat"),
        ("DAVIS2016", "frame/val/cat", "mask/val/cat", "cat"),
        ("ViSal", "test/images/cat", "test/labels/cat", "cat"),
    ],
)
def test_each_layout(layout, frames, masks, name, tmp_path):
    write_clip(tmp_path, frames, masks, "{:05d}.jpg" if layout == "YouTubeObjects" else "{:05d}.png")
    write_list(tmp_path / "ImageSets" / layout[-4:] / "val.txt", "cat\n")
    (video,) = list_videos(layout, tmp_path)
    assert (video.name, video.path, list(video.masks)) == (name, tmp_path / frames, ["00000", "00001"])
    assert np.array_equal(read_gt_masks(video)["00001"], MASK)


def test_davis_takes_only_the_listed_videos_and_needs_them_all(tmp_path):
    for name in ("cat", "dog"):
        write_clip(tmp_path, f"JPEGImages/480p/{name}", f"Annotations/480p/{name}")
    with pytest.raises(InputError, match=r"expected ImageSets/2016/train\.txt"):
        list_videos("DAVIS2016", tmp_path, split="train")
    write_list(
        tmp_path / "ImageSets/480p/train.txt",
        "/JPEGImages/480p/dog/00000.jpg /Annotations/480p/dog/00000.png",
    )
    assert [video.name for video in list_videos("DAVIS2016", tmp_path, split="train")] == ["dog"]
    write_list(tmp_path / "ImageSets/2016/train.txt", "dog\nfox\n")
    with pytest.raises(InputError, match="such as fox"):
        list_videos("DAVIS2016", tmp_path, split="train")


def test_fbms_masks_of_both_generations(tmp_path):
    old, new = tmp_path / "Testset" / "cars1", tmp_path / "Testset" / "cats01"
    write_images(old, make_panning_frames(3), "cars1_1{}.jpg")
    write_images(old / "GroundTruth", [np.uint8(MASK) * 85], "cars1_00{}.pgm")
    write_list(
        old / "GroundTruth" / "cars1Def.dat", "File name:\ncars1_000.pgm\nInput file name:\ncars1_11.jpg\n"
    )
    write_images(new, make_panning_frames(3), "cats01_000{}.jpg")
    write_images(
        new / "GroundTruth", [255 - MASK[..., None] * np.uint8([0, 255, 255])], "cats01_000{}_gt.ppm"
    )
    write_images(new / "GroundTruth", [~MASK], "cats01_000{}.pgm")
    write_images(new / "GroundTruth", [~MASK], "cats01_000{}_PROB_gt.pgm")
    masks_by_frame = {
        frame: mask for video in list_videos("FBMS", tmp_path) for frame, mask in read_gt_masks(video).items()
    }
    np.testing.assert_equal(masks_by_frame, {"cars1_11": MASK, "cats01_0000": MASK})


def test_segtrack_objects_in_numbered_directories(tmp_path):
    write_clip(tmp_path, "JPEGImages/cat", "GroundTruth/cat/1")
    write_images(tmp_path / "GroundTruth/cat/2", [make_square_mask(left=70)] * 2, "{:05d}.bmp")
    assert np.array_equal(
        read_gt_masks(list_videos("SegTrackV2", tmp_path)[0])["00000"], MASK | make_square_mask(left=70)
    )


def test_repackaged_flow_is_used_when_asked_for(tmp_path):
    write_clip(tmp_path, "frame/val/cat", "mask/val/cat")
    write_images(tmp_path / "flow/val/cat", make_panning_frames(3))
    assert list_videos("DAVIS2016", tmp_path)[0].flow_directory is None
    (video,) = list_videos("DAVIS2016", tmp_path, precomputed_flow=True)
    assert isinstance(open_flow(video, FlowPipeline(dict(type="RAFTFlow"))), PrecomputedFlow)


@pytest.mark.parametrize(("layout", "expected"), [("DAVIS2016", "JPEGImages/480p"), ("Stills", "images/")])
def test_a_wrong_root_names_what_was_expected_and_found(layout, expected, tmp_path):
    (tmp_path / "DAVIS").mkdir()
    with pytest.raises(InputError, match=f"expected .*{expected}.*found DAVIS"):
        list_videos(layout, tmp_path)


def test_a_mask_without_a_frame_is_refused(tmp_path):
    write_clip(tmp_path, "cat/Imgs", "cat/ground-truth", "7{}.png")
    with pytest.raises(InputError, match=r"70\.png: no frames"):
        list_videos("MCL", tmp_path)


def test_a_directory_of_videos_with_a_few_masks(tmp_path):
    for name in ("a", "b"):
        write_video(tmp_path / "videos" / f"{name}.mp4", make_panning_frames(12))
    write_images(tmp_path / "masks" / "b", [MASK], "frame_1{}.png")
    videos = VideoFolder(tmp_path / "videos", tmp_path / "masks").videos()
    assert [list(video.masks) for video in videos] == [[], ["00010"]]


@needs_data
def test_real_data():
    videos = list_videos("DAVIS2016", DATA / "DAVIS2016")
    assert (len(videos), sum(len(video.masks) for video in videos)) == (20, 1376)
    videos = VideoFolder(DATA / "davis-train" / "videos", DATA / "davis-train" / "masks").videos()
    assert (len(videos), sum(len(video.masks) for video in videos)) == (29, 323)
    assert len(list_videos("Stills", DATA / "stills" / "DUTS-TR.zip")) == 499


@pytest.mark.parametrize("shift", ["poor-camera", "small-object", "distant", "two-objects", "ripples"])
def test_shifted_copies_keep_masks_on_their_objects(shift, tmp_path):
    mask = make_square_mask((240, 400), left=100, top=90, side=100)
    write_images(tmp_path / "videos" / "a", [mask])
    source = dict(type="VideoFolder", root=tmp_path / "videos", masks=tmp_path / "videos")
    (video,) = ShiftedCopies(source, shift).videos()
    shifted = read_gt_masks(video)["00000"]
    assert compute_mask_iou(read_image(video.path / "00000.jpg", "L") > 127, shifted) > 0.98
    assert not np.array_equal(shifted, mask)


def test_video_folder_pairs_nested_videos_with_nested_masks(tmp_path):
    for day in ("day1", "day2"):
        write_images(tmp_path / day / "cage" / "trial", make_panning_frames(2))
    write_images(tmp_path / "masks" / "day2" / "cage" / "trial", [MASK])
    write_list(tmp_path / "list.txt", "day1/cage/trial\nday2\\cage\\trial\n")
    videos = VideoFolder(tmp_path, tmp_path / "masks").videos()
    assert [video.name for video in videos] == read_split_list(tmp_path / "list.txt")
    assert [list(video.masks) for video in videos] == [[], ["00000"]]


def test_ref_davis17_uses_the_unsupervised_annotations(tmp_path):
    for annotations in ("Annotations", "Annotations_unsupervised"):
        write_clip(tmp_path, "JPEGImages/480p/cat", f"{annotations}/480p/cat")
    write_list(tmp_path / "ImageSets/2017/val.txt", "cat")
    for name in ("annot1", "annot1_full_video", "annot2", "annot2_full_video"):
        write_list(tmp_path / f"Davis17_{name}.txt", 'cat 1 "a cat"')
    masks = [video.masks["00000"] for video in list_videos("RefDAVIS17", tmp_path)]
    assert masks == [(tmp_path / "Annotations_unsupervised/480p/cat/00000.png",)] * 4
