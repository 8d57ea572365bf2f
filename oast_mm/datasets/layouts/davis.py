"""DAVIS-2016 and 2017, which keep their splits in lists."""

from typing import ClassVar

from oast_mm.fileio.text_files import read_split_list
from oast_mm.registry import LAYOUTS

from .base import Pattern, PatternLayout


@LAYOUTS.register_module()
class DAVIS2016(PatternLayout):
    """From its own download, or from the 2017 one, whose objects are merged on reading."""

    patterns: ClassVar[tuple[Pattern, ...]] = (
        Pattern("JPEGImages/480p/*", "Annotations/480p/*", "JPEGFlows/480p/*"),
    )
    lists: tuple[str, ...] = ("ImageSets/2016/{}.txt", "ImageSets/480p/{}.txt", "ImageSets/{}.txt")

    def select_split(self, pattern: Pattern, names: list[str]) -> list[str]:
        if "{split}" in pattern.frames or self.split == "all":
            return names
        lists = [template.format(self.split) for template in self.lists]
        for path in (self.root / name for name in lists):
            if path.is_file():
                listed = read_split_list(path)
                self.require_videos(listed, names, path)
                return listed
        # Taking every directory could put validation videos into training.
        raise self.make_root_error(f"{' or '.join(lists)} (set split='all' to take every video)")


@LAYOUTS.register_module()
class DAVIS2017(DAVIS2016):
    """With the unsupervised task's masks where the download has them."""

    patterns = (DAVIS2016.patterns[0]._replace(masks="Annotations_unsupervised/480p/*"), *DAVIS2016.patterns)
    lists = ("ImageSets/2017/{}.txt", "ImageSets/{}.txt")
