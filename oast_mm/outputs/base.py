"""The interface of result writers."""

from abc import ABC, abstractmethod
from pathlib import Path

from oast_mm.fileio.native_image import NativeFrame
from oast_mm.fileio.sources import FrameSource
from oast_mm.structures.frame import FrameResult


class Writer(ABC):
    """Saves one video's results, which arrive in frame order, to ``path``.

    Attributes:
        suffix: The output file's suffix. If it is empty, ``path`` is a directory.
        needs_frame: Whether ``write`` requires the full-size frame.
    """

    suffix = ""
    needs_frame = False

    def __init__(self, path: Path, source: FrameSource) -> None:
        self.path = path
        if not self.suffix:
            path.mkdir()

    @abstractmethod
    def write(self, result: FrameResult, frame: NativeFrame | None) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Finalize the output."""
