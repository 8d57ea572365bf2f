"""Error messages for common installation problems, with the commands that fix them."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions

from .errors import InstallationError

# They share their import names with the packages that oast_mm requires, and overwrite each other's files.
_CONFLICTING = ("mmcv", "mmcv-full", "mmcv-lite", "mmengine", "mmengine-lite", "mmsegmentation")
_REQUIRED = "onedl-mmengine onedl-mmcv onedl-mmsegmentation"


@contextmanager
def translate_import_errors() -> Iterator[None]:
    if conflicting := [name for name in _CONFLICTING if any(True for _ in distributions(name=name))]:
        raise InstallationError(
            f"{conflicting[0]} is installed, and conflicts with its onedl fork; "
            "use a new environment, or run: "
            f"pip uninstall -y {' '.join(conflicting)} {_REQUIRED} && pip install {_REQUIRED}"
        )
    try:
        yield
    except ImportError as error:
        if not any(library in str(error) for library in ("libGL.", "libglib", "libgthread", "libxcb")):
            raise
        raise InstallationError(
            f"OpenCV needs system libraries ({error}); run `apt-get install libgl1 libglib2.0-0` or, without "
            "root, `pip uninstall -y opencv-python && pip install --force-reinstall opencv-python-headless`"
        ) from error
