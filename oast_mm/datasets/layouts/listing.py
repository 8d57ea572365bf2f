"""Using a layout by name, from the command line."""

import inspect

from oast_mm.errors import ConfigError
from oast_mm.registry import LAYOUTS
from oast_mm.structures.video_index import VideoEntry


def list_videos(layout: str, root: str, **options: str | None) -> list[VideoEntry]:
    """Options that are None are left at the layout's defaults."""
    if layout not in LAYOUTS.module_dict:
        raise ConfigError(f"unknown layout '{layout}'; choose from {', '.join(sorted(LAYOUTS.module_dict))}")
    layout_type = LAYOUTS.get(layout)
    arguments = {name: value for name, value in dict(options, root=root).items() if value is not None}
    if unknown := arguments.keys() - inspect.signature(layout_type).parameters.keys():
        raise ConfigError(f"the layout {layout} takes no {min(unknown)}")
    return layout_type(**arguments).videos()
