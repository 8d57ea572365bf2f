"""Composed scenes with their flow and background evidence, for training."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np
from torch.utils.data import Dataset

from oast_mm.fileio.atomic import write_atomically
from oast_mm.fileio.cache import compute_digest, compute_fingerprint, get_cache_directory
from oast_mm.flow.pipeline import FlowPipeline
from oast_mm.registry import DATASETS, LAYOUTS, TRANSFORMS, ComponentConfig, build_component
from oast_mm.structures.frame import Frame

from .scenes.composer import SceneComposer
from .scenes.library import SceneLibrary
from .seeding import SeededIndex, run_pipeline
from .stored_video import JPEG_OPTIONS, StoredVideo

CACHE_FORMAT = 1


@DATASETS.register_module()
class SceneDataset(Dataset):
    """A fixed number of scenes, each determined by its index; see `SceneComposer`.

    Motion is estimated from the composed frames by the code that inference uses. That takes about ten times
    as long as augmenting the result, so a scene is composed on first use and cached, at about 0.5 MB.
    The pipeline starts from the keys of `FrameDataset`, plus ``gt_instance_map``.

    Args:
        sources: Layouts of labeled videos and images.
        scene_count: The length of the dataset.
        weights: The frequencies of the scene types, in place of `SceneComposer`'s.
        deterministic_augmentation: A scene has the same view in every epoch, so that a frozen backbone's
            features can be cached.
    """

    metainfo: ClassVar = dict(classes=("background", "object"))

    def __init__(
        self,
        sources: Sequence[ComponentConfig],
        flow: ComponentConfig,
        scene_count: int,
        pipeline: Sequence[ComponentConfig] = (),
        weights: Mapping[str, float] | None = None,
        deterministic_augmentation: bool = False,
    ) -> None:
        self.deterministic_augmentation = deterministic_augmentation
        self.flow, self.scene_count = FlowPipeline(**flow), scene_count
        self.pipeline = [build_component(TRANSFORMS, transform) for transform in pipeline]
        entries = [entry for source in sources for entry in build_component(LAYOUTS, source).videos()]
        stored = [StoredVideo(entry, self.flow) for entry in entries if entry.masks]
        videos = [video for video in stored if not video.is_static_image]
        library = SceneLibrary(videos, [video for video in stored if video.is_static_image])
        self.composer = SceneComposer(library, self.flow, **dict(weights=weights) if weights else {})
        masks = [mask for entry in entries for masks in entry.masks.values() for mask in masks]
        files = [*(video.files[0] for video in stored), *(mask for mask in masks if isinstance(mask, Path))]
        key = compute_digest(compute_fingerprint(files), flow, self.composer.weights)
        self.directory = get_cache_directory(f"scenes-v{CACHE_FORMAT}") / key

    def __len__(self) -> int:
        return self.scene_count

    def fill_cache(self) -> int:
        """Compose the scenes that the cache lacks. Returns their count."""
        return sum(map(self._cache_scene, range(self.scene_count)))

    def __getitem__(self, item: int | SeededIndex) -> dict[str, object]:
        index, seed = item if isinstance(item, SeededIndex) else (item, item)
        self._cache_scene(index)
        path = self.directory / f"{index}.npz"
        with np.load(path) as arrays:
            results: dict[str, object] = {
                key: values.astype(np.float32)
                if key == "flow"
                else cv2.imdecode(values, cv2.IMREAD_UNCHANGED)
                for key, values in arrays.items()
            }
        results.update(img_path=str(path), is_static_image=False, rng=np.random.default_rng(seed))
        return run_pipeline(self.pipeline, results, index if self.deterministic_augmentation else seed)

    def _cache_scene(self, index: int) -> bool:
        """Returns whether the scene had to be composed."""
        if (path := self.directory / f"{index}.npz").exists():
            return False
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, allow_pickle=False, **self._compose_scene(index))
        return True

    def _compose_scene(self, index: int) -> dict[str, np.ndarray]:
        """The flow as float16, and every other array as the bytes of an image file."""
        scene = self.composer(np.random.default_rng(index))
        neighbors = {
            offset: Frame(offset, "", self.flow.resize_image(image), scene.size)
            for offset, image in scene.frames.items()
        }
        frame = neighbors[0]
        frame = self.flow.add_flow(frame, self.flow.compute_flow(frame, neighbors))
        arrays = dict(
            img=cv2.imencode(".jpg", frame.image, JPEG_OPTIONS)[1],
            flow=frame.motion.astype(np.float16),
            gt_seg_map=cv2.imencode(".png", scene.subject_map)[1],
            gt_instance_map=cv2.imencode(".png", scene.instance_map)[1],
        )
        if (change := self.flow.compute_change(frame, neighbors)) is not None:
            arrays["change"] = cv2.imencode(".bmp", change)[1]
        return arrays
