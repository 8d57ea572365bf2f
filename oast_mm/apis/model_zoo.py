"""The bundled models, and loading any config."""

import argparse
import copy
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from mmengine.config import Config, DictAction
from mmengine.config.utils import MODULE2PACKAGE

from oast_mm.errors import CheckpointError, ConfigError
from oast_mm.fileio.checkpoints import Checkpoint, read_checkpoint
from oast_mm.inference.base import get_predictor_type
from oast_mm.models.architecture import TRAINING_KEYS, Architecture, get_architecture, sanitize_architecture
from oast_mm.models.referring.official import Weights, infer_backbone_config, is_official_checkpoint
from oast_mm.registry import SCOPE, ComponentConfig
from oast_mm.structures.prompts import TextPrompt

from .config_validation import iterate_dotted_keys, validate_option_keys

# This lets mmengine resolve `_base_ = "oast_mm::..."` in the package's `.mim` directory, which is a copy of
# `configs` in a wheel and a symbolic link to it in a checkout.
MODULE2PACKAGE[SCOPE] = "oast_mm"
_PACKAGE = Path(__file__).parents[1]
_MIM_CONFIGS = _PACKAGE / ".mim" / "configs"
CONFIG_DIRECTORY = _MIM_CONFIGS.resolve() if _MIM_CONFIGS.is_dir() else _PACKAGE.parent / "configs"
DEFAULT_MODEL = "balanced"
BUNDLED_WEIGHTS = {
    name: _PACKAGE / "weights" / f"{weights}.safetensors"
    for name, weights in dict(fast="fast", balanced="balanced", best="balanced").items()
}
REFERRING_MODEL = "referformer"
_NAMED_CONFIGS = {name: CONFIG_DIRECTORY / "oast" / f"{name}.py" for name in BUNDLED_WEIGHTS}
_NAMED_CONFIGS[REFERRING_MODEL] = CONFIG_DIRECTORY / "referformer" / "baseline.py"
_PACKAGE_PREFIX = "oast_mm::"
_FLOW_DATASETS = ("FrameDataset", "SceneDataset")

type ConfigOptions = Sequence[str] | Mapping[str, object]  # `KEY=VALUE` strings, or values by dotted key


def load_config(
    name: str | Path,
    options: ConfigOptions = (),
    data_root: str | Path | None = None,
    benchmark: str | None = None,
) -> Config:
    """A named model's config or a config file, ready to run. ``oast_mm::oast/fast.py`` is a packaged file.

    Args:
        options: Overrides, each ``KEY=VALUE`` as in OpenMMLab's ``--cfg-options``.
        data_root: Replaces the ``data/`` that the config's paths begin with.
        benchmark: Replaces the config's test set: a name from ``_base_/benchmarks``, or a file like those.
    """
    path = _NAMED_CONFIGS.get(str(name)) or Path(_resolve_packaged_path(str(name)))
    if not path.is_file():
        raise ConfigError(f"{name}: neither a config file nor one of {', '.join(_NAMED_CONFIGS)}")
    try:
        cfg = Config.fromfile(path)
        if benchmark:
            for key, value in Config.fromfile(_find_benchmark_file(benchmark)).items():
                cfg[key] = value
        original, overrides = copy.deepcopy(cfg.to_dict()), parse_options(options)
        cfg.merge_from_dict(overrides)
    except ConfigError:
        raise
    except Exception as error:  # a config is a program, and can fail in any way
        raise ConfigError(f"{name}: {type(error).__name__}: {error}") from error
    required_keys = ["model", "inference"] + ["flow"] * (
        "model" in cfg and get_predictor_type(cfg).requires_flow
    )
    if missing := [key for key in required_keys if key not in cfg]:
        raise ConfigError(f"{name}: a config needs `{missing[0]}`")
    validate_option_keys(overrides, original, cfg.to_dict())
    if cfg.get("load_from") in BUNDLED_WEIGHTS:
        cfg.load_from = str(BUNDLED_WEIGHTS[cfg.load_from])
    for key in cfg:
        cfg[key] = _complete_config(cfg[key], cfg.get("flow"), data_root)
    return cfg


def apply_checkpoint_architecture(
    cfg: Config,
    checkpoint: Checkpoint,
    origin: str | Path,
    model: str | Path | None = None,
    options: ConfigOptions = (),
) -> None:
    """Give ``cfg`` the model, flow and input size that ``checkpoint`` stores, unless it chose its own.

    A model's name does not choose an architecture. Nor does a config file that inherits a bundled model's
    network, which a later release may have replaced; the values that the file overrides are kept.

    Args:
        origin: The checkpoint's path, for error messages.
        model: The name or file that ``cfg`` was loaded from.
        options: The ``KEY=VALUE`` overrides that it was loaded with. They take precedence.
    """
    stored, configured = checkpoint["meta"].get("architecture"), get_architecture(cfg)
    if stored is None or stored == configured:
        return
    if str(model) in _NAMED_CONFIGS:
        overrides: dict[str, object] | None = {}
    else:
        overrides = _find_bundled_model_overrides(configured, stored)
    if overrides is None:
        return
    architecture = sanitize_architecture(stored, origin)
    if (architecture["flow"] is None) != (configured["flow"] is None):
        return  # another task, whose weights will be refused
    previous_flow = cfg.get("flow")
    training_config = {key: cfg.model[key] for key in TRAINING_KEYS if key in cfg.model}
    cfg.model = architecture["model"] | training_config
    if architecture["flow"] and architecture["size"]:
        cfg.flow, cfg.inference.size = architecture["flow"], tuple(architecture["size"])
    overrides |= parse_options(options)
    cfg.merge_from_dict({key: value for key, value in overrides.items() if _is_architecture_key(key)})
    architecture = get_architecture(cfg)
    keys = [
        *iterate_dotted_keys(architecture["model"], "model"),
        *iterate_dotted_keys(architecture["flow"] or {}, "flow"),
    ]
    try:
        validate_option_keys(keys, {}, cfg.to_dict())
    except ConfigError as error:
        raise CheckpointError(f"{origin}: its stored architecture cannot be built: {error}") from error
    for key in cfg:
        _replace_dataset_flow(cfg[key], previous_flow, cfg.get("flow"))


def configure_for_checkpoint(cfg: Config, path: str | Path | None) -> None:
    """`apply_checkpoint_architecture` for the checkpoint file that training or testing starts from."""
    if path and get_predictor_type(cfg).requires_flow:
        apply_checkpoint_architecture(cfg, read_checkpoint(Path(path)), path)


def configure_official_backbone(cfg: Config, weights: Weights, origin: str | Path) -> None:
    """Give a referring config the backbone of a checkpoint that ReferFormer's authors released."""
    if TextPrompt in get_predictor_type(cfg).prompt_types and is_official_checkpoint(weights):
        cfg.model.backbone = infer_backbone_config(weights, str(origin))


def _resolve_packaged_path(name: str) -> str:
    return (
        str(CONFIG_DIRECTORY / name.removeprefix(_PACKAGE_PREFIX))
        if name.startswith(_PACKAGE_PREFIX)
        else name
    )


def _find_benchmark_file(benchmark: str) -> Path:
    packaged = {file.stem: file for file in (CONFIG_DIRECTORY / "_base_" / "benchmarks").glob("*.py")}
    if benchmark not in packaged and not Path(benchmark).is_file():
        raise ConfigError(
            f"benchmark '{benchmark}' is neither a file nor one of {', '.join(sorted(packaged))}"
        )
    return packaged.get(benchmark, Path(benchmark))


def parse_options(options: ConfigOptions) -> dict[str, object]:
    if isinstance(options, Mapping):
        return dict(options)
    parsed = argparse.Namespace()
    DictAction(["--cfg-options"], "options")(None, parsed, list(options))
    return parsed.options


def _complete_config(value: object, flow: dict, data_root: str | Path | None) -> object:
    """Resolve ``data/`` paths, and give each training set the config's ``flow``."""
    if isinstance(value, dict):
        defaults = dict(flow=flow) if value.get("type") in _FLOW_DATASETS else {}
        # mmengine marks what `oast_mm::` bases define with the default scope, which would change cache keys.
        items = {key: item for key, item in value.items() if (key, item) != ("_scope_", SCOPE)}
        return defaults | {key: _complete_config(item, flow, data_root) for key, item in items.items()}
    if isinstance(value, list | tuple):
        return type(value)(_complete_config(item, flow, data_root) for item in value)
    if data_root and isinstance(value, str) and value.startswith("data/"):
        return str(Path(data_root, value.removeprefix("data/")))
    return value


def _is_architecture_key(key: str) -> bool:
    return f"{key}.".startswith(("model.", "flow.", "inference.size."))


@cache
def _get_bundled_architectures() -> list[Architecture]:
    return [get_architecture(load_config(name)) for name in BUNDLED_WEIGHTS]


def _find_bundled_model_overrides(configured: Architecture, stored: object) -> dict[str, object] | None:
    """What a config changes in the closest bundled model, as dotted keys. None if the config must be used.

    The stored architecture is needed only if its network differs, and may replace only an inherited network.
    """
    stored_model = stored.get("model") if isinstance(stored, dict) else None
    if not isinstance(stored_model, dict) or stored_model == configured["model"]:
        return None
    component_types = _get_component_types(configured["model"])
    has_other_types = _get_component_types(stored_model) != component_types
    candidates = []
    for bundled in _get_bundled_architectures():
        model_changes = _find_changes(bundled["model"], configured["model"], "model")
        is_inherited = component_types == _get_component_types(bundled["model"])
        if not model_changes or (is_inherited and has_other_types):
            size_changes = _find_changes(bundled["size"], configured["size"], "inference.size")
            candidates.append(
                model_changes | size_changes | _find_changes(bundled["flow"], configured["flow"], "flow")
            )
    return min(candidates, key=_count_values, default=None)


def _count_values(value: object) -> int:
    return sum(map(_count_values, value.values())) if isinstance(value, dict) else 1


def _get_component_types(model: ComponentConfig) -> dict[str, object]:
    return {key: value.get("type") for key, value in model.items() if isinstance(value, dict)}


def _find_changes(base: object, changed: object, path: str) -> dict[str, object]:
    """The overrides, by dotted key, that turn ``base`` into ``changed``."""
    if not isinstance(base, dict) or not isinstance(changed, dict):
        return {} if base == changed else {path: changed}
    if base.get("type") != changed.get("type") or base.keys() - changed.keys():
        return {path: changed | dict(_delete_=True)}
    changes: dict[str, object] = {}
    for key, value in changed.items():
        changes |= _find_changes(base.get(key), value, f"{path}.{key}")
    return changes


def _replace_dataset_flow(value: object, previous_flow: dict | None, flow: dict | None) -> None:
    if isinstance(value, dict):
        if value.get("type") in _FLOW_DATASETS and value.get("flow") == previous_flow:
            value["flow"] = flow
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            _replace_dataset_flow(item, previous_flow, flow)
