"""Converts the flat ``inference`` and ``self_tuning`` of format 1 records to configs of registered parts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from oast_mm.fileio.migrations import migrate_config

if TYPE_CHECKING:
    from oast_mm.registry import ComponentConfig

type Section = dict[str, Any]

_KEYFRAME_KEYS = dict(
    keep="skip_iou_threshold", guide="prior_iou_threshold", reach="max_propagation_distance"
)
_LABELER_KEYS = dict(views="views", key_frames="max_frames", consensus="consensus")
_SCHEDULE_KEYS = dict(
    epochs="epochs",
    steps="steps",
    max_steps="max_steps",
    batch_size="batch_size",
    relabel_every="relabel_interval",
    anneal="linear_lr_decay",
)
_ADAPTER_KEYS = dict(ema="ema_decay", tuned="trainable_prefixes", learn_all_views="train_on_all_views")


def migrate_settings(settings: ComponentConfig) -> Section:
    """A copy of a record's settings in the current structure. Sections that have a ``type`` are current."""
    migrated = migrate_config(settings)
    if (inference := migrated.get("inference")) and "type" not in inference:
        migrated["inference"] = _migrate_inference(inference, has_flow=bool(migrated.get("flow")))
    if (self_tuning := migrated.get("self_tuning")) and "type" not in self_tuning:
        migrated["self_tuning"] = _migrate_self_tuning(self_tuning)
    return migrate_config(migrated)  # renames the keys of the sections that now have a type


def _migrate_inference(section: Section, has_flow: bool) -> Section:
    if "smoothing" in section:
        weight = section.pop("smoothing")
        section["postprocessors"] = [dict(type="TemporalSmoothing", weight=weight)] if weight else []
    if keyframes := section.get("key_frames"):
        keyframes |= _pop_keys(keyframes, _KEYFRAME_KEYS)
    return section | dict(type="UnsupervisedPredictor" if has_flow else "ReferringPredictor")


def _migrate_self_tuning(section: Section) -> Section:
    labeler = dict(type="PseudoLabeler", **_pop_keys(section, _LABELER_KEYS))
    transforms: list[Section] = []
    if refiner := section.pop("refiner", None):
        transforms.append(dict(type="MaskRefinement", refiner=refiner))
    if ridge_threshold := section.pop("thin_from", None):
        transforms.append(dict(type="ThinStructureEnhancement", ridge_threshold=ridge_threshold))
    if (logit_scale := section.pop("sharpen", 1)) not in (0, 1):
        transforms.append(dict(type="TemperatureSharpening", temperature=1 / logit_scale))
    for parent, key, type_name in (
        (labeler, "consensus", "ShotConsensus"),
        (section, "tracking", "PseudoLabelTracker"),
        (section, "cords", "LineSegmentDetector"),
    ):
        if parent.get(key) is not None:
            parent[key] = parent[key] | dict(type=type_name)
    losses: list[Section] = [dict(type="PseudoLabelCrossEntropy")]
    if iou_weight := section.pop("iou_weight", 0):
        losses.append(dict(type="PseudoLabelIoULoss", loss_weight=iou_weight))
    discriminator = _pop_keys(section, dict(discriminator="discriminator", discriminator_lr="lr"))
    if adversarial_weight := section.pop("adversarial_weight", 1e-4):
        losses.append(
            dict(type="PseudoLabelAdversarialLoss", loss_weight=adversarial_weight, **discriminator)
        )
    parts = dict(
        type="MeanTeacherAdapter",
        pseudo_labeler=labeler | (dict(transforms=transforms) if transforms else {}),
        losses=losses,
        optimizer=dict(type="AdamW", lr=section.pop("lr", 1e-5), fused=True),
        schedule=dict(type="AdaptationSchedule", **_pop_keys(section, _SCHEDULE_KEYS)),
        **_pop_keys(section, _ADAPTER_KEYS),
    )
    return parts | section


def _pop_keys(section: Section, new_names: Mapping[str, str]) -> Section:
    return {new_name: section.pop(name) for name, new_name in new_names.items() if name in section}
