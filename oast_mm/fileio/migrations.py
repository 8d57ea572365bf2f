"""Migrations of the configs that earlier releases stored in checkpoints and records.

To rename a registered type or a config key, add it to `RENAMED_TYPES` or `RENAMED_KEYS`.
"""

from collections.abc import Collection, Mapping
from typing import Any

RENAMED_TYPES = {
    "ColourView": "ColorView",
    "DrawSampler": "SeededInfiniteSampler",
    "EachFrame": "PerFrameTransform",
    "FlowPicture": "FlowToImage",
    "WholeView": "FullFrameView",
    "ZoomView": "CropView",
}
_SAMPLING_KEYS = {"every": "frame_stride", "per_video": "max_frames_per_video", "copies": "repeat_count"}
# By the current name of the registered type or by the key that holds the section.
RENAMED_KEYS: dict[str, dict[str, str]] = {
    "DISFlow": {"max_side": "max_size"},
    "FrameDataset": {"fixed_pixels": "deterministic_augmentation"},
    "RandomClipView": {
        "max_side": "max_size",
        "still_angle": "static_image_max_angle",
        "still_shift": "static_image_max_shift",
    },
    "LineSegmentDetector": {"faintest": "min_probability"},
    "CropView": {"min_side": "min_crop_ratio", "faint": "min_threshold", "peer_share": "min_area_ratio"},
    "PseudoLabelTracker": {
        "alike": "match_threshold",
        "accept": "min_similarity",
        "patience": "max_missed_frames",
        "min_share": "min_match_ratio",
    },
    "SAM2Refiner": {
        "min_part": "min_area_ratio",
        "min_overlap": "min_iou",
        "keep_thin": "thin_structure_width",
    },
    "ShotConsensus": {
        "references": "reference_count",
        "veto": "background_threshold",
        "adopt": "foreground_threshold",
        "doubt": "confidence_threshold",
    },
    "flow": {"working_side": "max_size"},
    "label": _SAMPLING_KEYS,
    "sources": _SAMPLING_KEYS,
}

# Format 1 did not record the encoder's name or the decoder. These are those of 0.3.0's bundled models.
_FORMAT_1_ENCODER = "facebook/dinov2-small"
_FORMAT_1_DECODER = {"type": "FlowGuidedDecoder"}
_FORMAT_1_DECODER_MODULES = {
    "coarse_head", "context", "detail", "fuse", "head", "motion", "narrow", "projections", "stem"
}  # fmt: skip


def migrate_config(config: object, section: str = "") -> Any:
    """Return a copy of JSON-like data with the current type names and keys. It is idempotent.

    Args:
        section: The key that holds ``config``, such as ``flow``.
    """
    if isinstance(config, list | tuple):
        return type(config)(migrate_config(item, section) for item in config)
    if not isinstance(config, Mapping):
        return config
    renamed_keys = RENAMED_KEYS.get(section, {})
    if isinstance(type_name := config.get("type"), str):
        config = {**config, "type": RENAMED_TYPES.get(type_name, type_name)}
        renamed_keys = renamed_keys | RENAMED_KEYS.get(config["type"], {})
    migrated = {renamed_keys.get(key, key): value for key, value in config.items()}
    return {key: migrate_config(value, key) for key, value in migrated.items()}


def migrate_checkpoint_meta(meta: Mapping[str, object], tensor_names: Collection[str]) -> dict[str, Any]:
    """Return a checkpoint's ``meta`` with current names and, if it can be inferred, ``architecture``."""
    migrated = {
        **meta,
        **{key: migrate_config(meta[key]) for key in ("recipe", "architecture") if key in meta},
    }
    recipe = migrated.get("recipe", {})
    decoder_modules = {name.split(".")[1] for name in tensor_names if name.startswith("decoder.")}
    if (
        "architecture" not in meta
        and recipe.get("backbone", {}).get("type") == "FrozenDINOv2"
        and decoder_modules == _FORMAT_1_DECODER_MODULES
    ):
        model = dict(
            type="FlowSegmentor",
            data_preprocessor=recipe["preprocessing"],
            backbone=recipe["backbone"] | dict(pretrained=_FORMAT_1_ENCODER),
            decoder=dict(_FORMAT_1_DECODER),
        )
        migrated["architecture"] = dict(model=model, flow=recipe["flow"], size=recipe["size"])
    return migrated
