"""Complete videos, for validation and testing."""

from dataclasses import dataclass

from torch.utils.data import Dataset

from oast_mm.registry import DATASETS, LAYOUTS, ComponentConfig, build_component
from oast_mm.structures.video_index import VideoEntry, group_by_video


@dataclass
class VideoGroup:
    """Entries that share their frames. mmengine's collation would transpose a list, but keeps this intact."""

    videos: list[VideoEntry]


@DATASETS.register_module()
class VideoDataset(Dataset):
    """The videos of one layout. An item holds only paths, so that frames can be streamed.

    An item is one video with all its referring expressions, if it has any.
    """

    def __init__(self, source: ComponentConfig) -> None:
        self.videos: list[VideoEntry] = build_component(LAYOUTS, source).videos()
        self.groups = group_by_video(self.videos)

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> VideoGroup:
        return VideoGroup(self.groups[index])
