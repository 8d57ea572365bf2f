"""Checks that each ``--cfg-options`` key is one that a component accepts."""

import difflib
import inspect
import pkgutil
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import reduce

from mmengine.registry import Registry

from oast_mm import registry as registries
from oast_mm.errors import ConfigError
from oast_mm.registry import ComponentConfig

# A section with a `type` takes the arguments of that registered class. These patterns of dotted paths give
# the callable for a section without one. Any other section is a free-form mapping.
_UNTYPED_SECTIONS = {
    "": "mmengine.runner:Runner",
    "*flow": "oast_mm.flow.pipeline:FlowPipeline",
    "*_dataloader": "torch.utils.data:DataLoader",
    "inference.key_frames": "oast_mm.inference.keyframes:KeyframeScheduler",
    "self_tuning": "oast_mm.adaptation.mean_teacher:MeanTeacherAdapter",
    "self_tuning.cords": "oast_mm.adaptation.pseudo_labels.line_segments:LineSegmentDetector",
    "self_tuning.pseudo_labeler": "oast_mm.adaptation.pseudo_labels.labeler:PseudoLabeler",
    "self_tuning.pseudo_labeler.consensus": "oast_mm.adaptation.pseudo_labels.consensus:ShotConsensus",
    "self_tuning.schedule": "oast_mm.adaptation.schedule:AdaptationSchedule",
    "self_tuning.tracking": "oast_mm.adaptation.pseudo_labels.tracking:PseudoLabelTracker",
    "randomness": "mmengine.runner:Runner.set_randomness",
    "log_processor": "mmengine.runner:LogProcessor",
    "env_cfg.mp_cfg": "mmengine.utils.dl_utils:set_multi_processing",
    "env_cfg.dist_cfg": "torch.distributed:init_process_group",
    "optim_wrapper": "mmengine.optim:OptimWrapper",
    "optim_wrapper.clip_grad": "torch.nn.utils:clip_grad_norm_",
    "default_hooks.runtime_info": "mmengine.hooks:RuntimeInfoHook",
    "default_hooks.timer": "mmengine.hooks:IterTimerHook",
    "default_hooks.sampler_seed": "mmengine.hooks:DistSamplerSeedHook",
    "default_hooks.logger": "mmengine.hooks:LoggerHook",
    "default_hooks.param_scheduler": "mmengine.hooks:ParamSchedulerHook",
}
_FLOW_INFERENCE = "oast_mm.inference.unsupervised:UnsupervisedPredictor"
_REFERRING_INFERENCE = "oast_mm.inference.referring:ReferringPredictor"
# Keys of version 0.3.0, which are refused in config files too.
_REPLACED_KEYS = {
    "inference.smoothing": "TemporalSmoothing in inference.postprocessors",
    "inference.key_frames.keep": "inference.key_frames.skip_iou_threshold",
    "inference.key_frames.guide": "inference.key_frames.prior_iou_threshold",
    "inference.key_frames.reach": "inference.key_frames.max_propagation_distance",
    "self_tuning.views": "self_tuning.pseudo_labeler.views",
    "self_tuning.key_frames": "self_tuning.pseudo_labeler.max_frames",
    "self_tuning.consensus": "self_tuning.pseudo_labeler.consensus",
    "self_tuning.refiner": "MaskRefinement in self_tuning.pseudo_labeler.transforms",
    "self_tuning.thin_from": "ThinStructureEnhancement in self_tuning.pseudo_labeler.transforms",
    "self_tuning.sharpen": "TemperatureSharpening in self_tuning.pseudo_labeler.transforms",
    "self_tuning.tracking.patience": "self_tuning.tracking.max_missed_frames",
    "self_tuning.epochs": "self_tuning.schedule.epochs",
    "self_tuning.steps": "self_tuning.schedule.steps",
    "self_tuning.max_steps": "self_tuning.schedule.max_steps",
    "self_tuning.batch_size": "self_tuning.schedule.batch_size",
    "self_tuning.relabel_every": "self_tuning.schedule.relabel_interval",
    "self_tuning.anneal": "self_tuning.schedule.linear_lr_decay",
    "self_tuning.lr": "self_tuning.optimizer.lr",
    "self_tuning.ema": "self_tuning.ema_decay",
    "self_tuning.tuned": "self_tuning.trainable_prefixes",
    "self_tuning.learn_all_views": "self_tuning.train_on_all_views",
    "self_tuning.iou_weight": "PseudoLabelIoULoss in self_tuning.losses",
    "self_tuning.adversarial_weight": "PseudoLabelAdversarialLoss in self_tuning.losses",
    "self_tuning.discriminator": "PseudoLabelAdversarialLoss in self_tuning.losses",
    "self_tuning.discriminator_lr": "PseudoLabelAdversarialLoss in self_tuning.losses",
}
_SAMPLING_KEYS = "frame_stride max_frames_per_video repeat_count"
# Keys that are read by a section's parent, or that no signature lists.
_EXTRA_KEYS = {
    "": "flow inference self_tuning rounds custom_imports find_unused_parameters model_wrapper_cfg sync_bn "
    "compile activation_checkpointing efficient_conv_bn_eval",
    "*.sources.?": _SAMPLING_KEYS,
    "*.sources.??": _SAMPLING_KEYS,
    "rounds.*.label.?": _SAMPLING_KEYS,
    "rounds.?": "label label_options options",
    "*.stages.?": "epochs sources",
    "*_dataloader": "num_batch_per_epoch",
    "*_hooks.*": "priority",
    "*.norm_cfg": "requires_grad",
    "auto_scale_lr": "enable base_batch_size",
    "custom_imports": "imports allow_failed_imports",
    "default_hooks": "runtime_info timer sampler_seed logger param_scheduler checkpoint",
    "env_cfg": "cudnn_benchmark mp_cfg dist_cfg resource_limit",
    "optim_wrapper": "constructor paramwise_cfg",
    "optim_wrapper.clip_grad": "type clip_value",
    "optim_wrapper.paramwise_cfg": "custom_keys bias_lr_mult bias_decay_mult norm_decay_mult "
    "dwconv_decay_mult flat_decay_mult dcn_offset_lr_mult bypass_duplicate force_default_settings",
    "optim_wrapper.paramwise_cfg.custom_keys.*": "lr_mult decay_mult",
    "param_scheduler*": "convert_to_iter_based epoch_length",
}


def validate_option_keys(keys: Iterable[str], original: ComponentConfig, merged: ComponentConfig) -> None:
    """Raise `ConfigError` for dotted ``keys`` that nothing reads. Each one after the first is a note.

    Args:
        original: The config before the options were applied. A key that it has is accepted without importing
            the component, unless an option changes the component's type.
        merged: The config with the options applied.
    """
    messages = list(_find_replaced_keys(merged)) or [
        message for key in keys for message in _find_unknown_keys(key.split("."), original, merged)
    ]
    if messages:
        first_message, *other_messages = dict.fromkeys(messages)
        error = ConfigError(first_message)
        for message in other_messages:
            error.add_note(message)
        raise error


def iterate_dotted_keys(section: object, path: str) -> Iterator[str]:
    """The dotted key of each value in the nested mappings of ``section``, which is at ``path``."""
    if not isinstance(section, Mapping):
        yield path
        return
    for key, value in section.items():
        yield from iterate_dotted_keys(value, f"{path}.{key}")


def _find_replaced_keys(config: object) -> Iterator[str]:
    for key, replacement in _REPLACED_KEYS.items():
        *path, name = key.split(".")
        if isinstance(section := reduce(_get_child, path, config), Mapping) and name in section:
            yield f"unknown config key '{key}'; it is now {replacement}"


def _find_unknown_keys(path: Sequence[str], original: object, config: ComponentConfig) -> Iterator[str]:
    section: object = config
    for depth, name in enumerate(path):
        if isinstance(section, Mapping):
            is_new = not isinstance(original, Mapping) or name not in original
            names = list(section) if name == "type" else [name] * is_new
            if messages := list(_check_section(path[:depth], section, names, config)):
                yield from messages
                return
        section, original = _get_child(section, name), _get_child(original, name)


def _get_child(section: object, name: str) -> object:
    if isinstance(section, list | tuple) and name.isdecimal() and int(name) < len(section):
        return section[int(name)]
    return section.get(name) if isinstance(section, Mapping) else None


def _check_section(
    path: Sequence[str], section: ComponentConfig, names: Sequence[str], config: ComponentConfig
) -> Iterator[str]:
    if not names:
        return
    dotted_path = ".".join(path)
    accepted = {
        key
        for pattern, keys in _EXTRA_KEYS.items()
        if fnmatchcase(dotted_path, pattern)
        for key in keys.split()
    }
    if dotted_path == "default_hooks":  # any name may hold a hook that has a type
        accepted |= {name for name in names if _get_child(section[name], "type")}
    if "type" in section and "type" not in accepted and path:
        owners: Iterable[Callable] = _find_registered_types(section["type"], dotted_path)
        accepted |= {"type", "_scope_"}
    else:
        owners = map(pkgutil.resolve_name, _get_untyped_owners(dotted_path, config))
    is_free_form = not accepted
    for owner in owners:
        is_free_form = False
        if (parameters := _get_parameter_names(owner)) is None:
            return
        accepted |= parameters
        if accepted.issuperset(names):
            return
    for name in names:
        if name not in accepted and not is_free_form:
            hints = [f"; did you mean '{match}'?" for match in difflib.get_close_matches(name, accepted, n=1)]
            component = f" for {section['type']}" if "type" in section and path else ""
            yield f"unknown config key '{'.'.join([*path, name])}'{component}{''.join(hints)}"


def _get_untyped_owners(dotted_path: str, config: ComponentConfig) -> list[str]:
    if dotted_path == "inference":
        return [_FLOW_INFERENCE if "flow" in config else _REFERRING_INFERENCE]
    return [owner for pattern, owner in _UNTYPED_SECTIONS.items() if fnmatchcase(dotted_path, pattern)]


def _find_registered_types(type_name: object, dotted_path: str) -> Iterator[Callable]:
    """Yield each class of this name lazily, because a registry imports its components on first use."""
    if callable(type_name):
        yield type_name
        return
    is_registered = False
    for registry in vars(registries).values():
        if isinstance(registry, Registry) and (component := registry.get(str(type_name))):
            is_registered = True
            yield component
    if is_registered:
        return
    # The parts of an `mmseg.X` component, such as its loss and norm layers, are in mmseg's scope.
    if not (component := registries.MODELS.get(f"mmseg.{type_name}")):
        raise ConfigError(f"{dotted_path}.type: unknown type '{type_name}'; your own needs `custom_imports`")
    yield component


def _get_parameter_names(component: Callable) -> set[str] | None:
    """The keyword arguments, with those that ``**kwargs`` passes to base classes. None if any is accepted."""
    functions = [component]
    if isinstance(component, type):
        functions = [vars(base)["__init__"] for base in component.__mro__[:-1] if "__init__" in vars(base)]
    names: set[str] = set()
    for function in functions:
        parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
        names |= {
            item.name for item in parameters if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)
        }
        if all(item.kind != item.VAR_KEYWORD for item in parameters):
            return names - {"self"}
    return None if len(functions) == 1 else names - {"self"}
