"""The registries. Each imports its components on first use."""

import inspect
from annotationlib import Format
from collections.abc import Mapping
from typing import Any

from mmengine import registry as root
from mmengine.registry import Registry

from .errors import ConfigError

SCOPE = "oast_mm"

type ComponentConfig = Mapping[str, Any]


def _create_registry(name: str, location: str, parent: Registry | None = None) -> Registry:
    return Registry(name, parent=parent, scope=SCOPE, locations=[f"oast_mm.{location}"])


MODELS = _create_registry("model", "models.components", root.MODELS)
FLOW_ESTIMATORS = _create_registry("flow estimator", "flow.estimators")
LAYOUTS = _create_registry("layout", "datasets.layouts")
DATASETS = _create_registry("dataset", "datasets.components", root.DATASETS)
DATA_SAMPLERS = _create_registry("data sampler", "datasets.components", root.DATA_SAMPLERS)
TRANSFORMS = _create_registry("transform", "datasets.components", root.TRANSFORMS)
METRICS = _create_registry("metric", "evaluation.metrics", root.METRICS)
VIEWS = _create_registry("view", "prediction.views")
PREDICTORS = _create_registry("predictor", "inference.components")
MASK_TRANSFORMS = _create_registry("mask transform", "postprocessing")
ADAPTATION = _create_registry("adaptation component", "adaptation.components")
LOOPS = _create_registry("loop", "engine", root.LOOPS)
HOOKS = _create_registry("hook", "engine", root.HOOKS)
OPTIM_WRAPPERS = _create_registry("optim_wrapper", "engine", root.OPTIM_WRAPPERS)
MODEL_WRAPPERS = _create_registry("model_wrapper", "engine", root.MODEL_WRAPPERS)
# The Runner looks these up in the default scope too. They serve users' own components.
EVALUATOR = _create_registry("evaluator", "engine", root.EVALUATOR)
FUNCTIONS = _create_registry("function", "engine", root.FUNCTIONS)
LOG_PROCESSORS = _create_registry("log_processor", "engine", root.LOG_PROCESSORS)
OPTIMIZERS = _create_registry("optimizer", "engine", root.OPTIMIZERS)
OPTIM_WRAPPER_CONSTRUCTORS = _create_registry(
    "optimizer wrapper constructor", "engine", root.OPTIM_WRAPPER_CONSTRUCTORS
)
PARAM_SCHEDULERS = _create_registry("parameter scheduler", "engine", root.PARAM_SCHEDULERS)
VISBACKENDS = _create_registry("vis_backend", "engine", root.VISBACKENDS)
VISUALIZERS = _create_registry("visualizer", "engine", root.VISUALIZERS)
WEIGHT_INITIALIZERS = _create_registry("weight initializer", "models.components", root.WEIGHT_INITIALIZERS)


def get_component_type(registry: Registry, name: str | type) -> type:
    component_type = registry.get(name) if isinstance(name, str) else name
    if component_type is None:
        raise ConfigError(f"unknown {registry.name} '{name}'; one of your own needs `custom_imports`")
    return component_type


def build_component(registry: Registry, cfg: ComponentConfig, **defaults: object) -> Any:
    """Build a component regardless of the process-wide default scope.

    ``mmseg.X`` is built in mmseg's scope, so that its nested components are found too.
    """
    get_component_type(registry, cfg["type"])
    if registry.parent is None:
        return registry.build({**defaults, **cfg})
    scope = "mmseg" if str(cfg["type"]).startswith("mmseg.") else SCOPE
    return registry.build({"_scope_": scope, **defaults, **cfg})


def build_with_context(
    registry: Registry, cfg: ComponentConfig | None, default_type: str | type | None = None, **context: object
) -> Any:
    """Build a component with those ``context`` arguments that its constructor names. None gives None.

    Raises:
        ConfigError: If ``cfg`` has no type, or its keys do not match the constructor.
    """
    if cfg is None:
        return None
    arguments = dict(cfg)
    if not (type_name := arguments.pop("type", default_type)):
        raise ConfigError(f"the {registry.name} {arguments} needs a `type`")
    component_type = get_component_type(registry, type_name)
    signature = inspect.signature(component_type, annotation_format=Format.FORWARDREF)
    arguments = {name: value for name, value in context.items() if name in signature.parameters} | arguments
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise ConfigError(f"{component_type.__name__}: {error}") from error
    return component_type(**arguments)
