"""The labeled videos and images that scenes take their backgrounds and objects from."""

from collections.abc import Sequence

import cv2
import numpy as np

from oast_mm.fileio.masks import VOID, get_foreground
from oast_mm.ops.views import resize_to_max_size

from ..stored_video import StoredVideo
from .distractors import draw_fixtures, make_plain_background
from .scene import Generator
from .sprites import Sprite

_MAX_ATTEMPTS = 20
_MIN_SPRITE_AREA = 400  # pixels
_INPAINTING_SIZE = 128


class SceneLibrary:
    """Args:
    videos: Videos with object ids in some frames.
    images: Single images with a mask of the salient object.
    """

    def __init__(self, videos: Sequence[StoredVideo], images: Sequence[StoredVideo]) -> None:
        self.videos, self.images = videos, images

    def sample_video_frame(self, rng: Generator) -> tuple[StoredVideo, int]:
        """A video, and the index of one of its labeled frames."""
        video = self.videos[int(rng.integers(len(self.videos)))]
        return video, int(rng.choice(video.labeled_indices))

    def sample_image(self, rng: Generator, video_probability: float) -> tuple[np.ndarray, np.ndarray]:
        """(H, W, 3) uint8 RGB and its (H, W) uint8 object ids, from an image or a video frame."""
        if not self.images or rng.random() < video_probability:
            video, index = self.sample_video_frame(rng)
        else:
            video, index = self.images[int(rng.integers(len(self.images)))], 0
        image = video.read_frame(index)
        return image, read_instance_map(video, index, image)

    def sample_sprite(self, rng: Generator) -> Sprite:
        """Half of the time from a video, whose objects are mostly people, animals and vehicles."""
        for _ in range(_MAX_ATTEMPTS):
            image, instance_map = self.sample_image(rng, 0.55)
            areas = np.bincount(instance_map.ravel())
            if len(object_ids := np.flatnonzero(areas[1:] >= _MIN_SPRITE_AREA) + 1):
                return Sprite.from_mask(image, instance_map == rng.choice(object_ids))[0]
        return Sprite.sample_blob(rng)

    def sample_background(self, rng: Generator) -> np.ndarray:
        """(H, W, 3) uint8 RGB without any labeled object."""
        for _ in range(_MAX_ATTEMPTS * (rng.random() > 0.12)):
            image, instance_map = self.sample_image(rng, 0.4)
            if (instance_map > 0).mean() < 0.07:
                return remove_objects(image, instance_map > 0)
            if box := find_empty_box(instance_map > 0, rng):
                return image[box]
        image = make_plain_background(rng, (360, int(rng.integers(360, 640))))
        if rng.random() < 0.75:
            draw_fixtures(image, rng)
        return image


def read_instance_map(video: StoredVideo, index: int, image: np.ndarray) -> np.ndarray:
    """(H, W) uint8 ids at the size of ``image``. An image's separate components are separate objects."""
    labels = cv2.resize(
        video.read_object_ids(index, image), image.shape[1::-1], interpolation=cv2.INTER_NEAREST
    )
    if video.is_static_image:
        labels = cv2.connectedComponents(get_foreground(labels).view(np.uint8))[1].clip(max=32)
    return (get_foreground(labels) * labels.clip(max=VOID - 1)).astype(np.uint8)


def remove_objects(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Inpaint the (H, W) boolean ``mask`` and a margin around it."""
    hole = cv2.dilate(mask.view(np.uint8), np.ones((9, 9), np.uint8))
    small_hole = resize_to_max_size(hole * np.uint8(255), _INPAINTING_SIZE)
    filled = cv2.inpaint(resize_to_max_size(image, _INPAINTING_SIZE), small_hole, 2, cv2.INPAINT_TELEA)
    return cv2.copyTo(cv2.resize(filled, image.shape[1::-1]), hole, image.copy())


def find_empty_box(mask: np.ndarray, rng: Generator) -> tuple[slice, slice] | None:
    """A large random box without any pixel of the (H, W) boolean ``mask``, if there is one."""
    height, width = mask.shape
    integral = cv2.integral(mask.view(np.uint8))
    for ratio in np.linspace(0.9, 0.33, 80):
        box_height = int(height * ratio)
        box_width = min(width, int(box_height * rng.uniform(0.8, 1.8)))
        top, left = rng.integers(height - box_height + 1), rng.integers(width - box_width + 1)
        corners = integral[np.ix_((top, top + box_height), (left, left + box_width))]
        if np.trace(corners) == corners[0, 1] + corners[1, 0]:
            return np.s_[top : top + box_height, left : left + box_width]
    return None
