"""Find the main object in a video and mask it in every frame."""

import warnings
from typing import TYPE_CHECKING

from .errors import OastError
from .version import __version__

if TYPE_CHECKING:
    from .apis.inferencer import Inferencer

__all__ = ["Inferencer", "OastError", "__version__"]

# Importing mmseg's models makes mmcv report a missing compiled operator, which no model here uses.
warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``", module="mmcv")


def __getattr__(name: str) -> type[Inferencer]:
    """Import `Inferencer` on first use, so that `oast-mm --help` does not import PyTorch."""
    if name == "Inferencer":
        from .installation import translate_import_errors

        with translate_import_errors():
            from .apis.inferencer import Inferencer

        return Inferencer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
