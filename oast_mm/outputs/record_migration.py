"""Recognizing results that the same request produced under another version.

Records of format 2 store the request. Those of format 1 (versions 0.1 to 0.3) store only a digest of the
weights and the resolved settings, so the request is replayed on ``assets/released_models.json``, which holds
the weights digests and default settings of those versions.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from oast_mm.fileio.records import RECORD_FORMAT, Record, Request

from .settings_migration import migrate_settings

if TYPE_CHECKING:
    from oast_mm.registry import ComponentConfig

type SettingsByModel = Callable[[str], ComponentConfig | None]

_ABSENT = object()
# The config key of each entry in a record's settings.
_CONFIG_KEYS = dict(
    flow="flow",
    inference="inference",
    self_tuning="self_tuning",
    backbone="model.backbone",
    preprocessing="model.data_preprocessor",
)


class _Release(TypedDict):
    model: str
    versions: list[str]
    weights: NotRequired[str]
    settings: ComponentConfig


def is_same_request(stored: Record, expected: Record, default_settings: SettingsByModel) -> bool:
    """Whether ``stored`` comes from another version that was given the request of ``expected``.

    Args:
        default_settings: Returns this version's settings of a packaged model, or None if it was removed.
    """
    if stored.format == RECORD_FORMAT:
        is_upgrade = stored.version != expected.version
        return is_upgrade and stored.request is not None and stored.request == expected.request
    settings = _normalize_settings(stored.settings)
    request = expected.request
    if request and request.objects != "subject":
        return False
    if stored.weights == expected.weights and settings == _normalize_settings(expected.settings):
        return True
    return request is not None and any(
        weights == stored.weights and _normalize_settings(replayed) == settings
        for weights, replayed in _replay_request(request, expected, stored.version, default_settings)
    )


def _replay_request(
    request: Request, expected: Record, version: str, default_settings: SettingsByModel
) -> Iterator[tuple[str | None, ComponentConfig]]:
    """Yield each weights digest and settings that ``request`` may have resolved to in ``version``."""
    releases = [release for release in _read_releases() if version in release["versions"]]
    named_releases = [release for release in releases if release["model"] == request.model]
    for release in named_releases or releases:
        weights = expected.weights if request.checkpoint else release.get("weights")
        settings = migrate_settings(release["settings"])
        if named_releases:
            yield weights, _apply_request(settings, request)
        elif defaults := default_settings(release["model"]):  # a config file that may inherit from this model
            yield weights, _apply_changes(settings, defaults, expected.settings)


@cache
def _read_releases() -> list[_Release]:
    return json.loads(files("oast_mm").joinpath("assets", "released_models.json").read_bytes())


def _apply_request(settings: ComponentConfig, request: Request) -> ComponentConfig:
    """Return ``settings`` with the request's overrides, or no settings if these do not apply to them."""
    from mmengine.config import Config

    config = Config()
    try:
        config.merge_from_dict({key: settings[name] for name, key in _CONFIG_KEYS.items()})
        config.merge_from_dict(request.options | ({} if request.adapt else dict(self_tuning=None)))
    except KeyError, TypeError:
        return {}
    sections = config.to_dict()
    sections |= {f"model.{key}": value for key, value in sections["model"].items()}
    return {name: sections[key] for name, key in _CONFIG_KEYS.items()}


def _apply_changes(target: object, before: object, after: object) -> Any:
    """Three-way merge: return ``target`` with the changes that lead from ``before`` to ``after``."""
    if before == after:
        return target
    if not (isinstance(target, Mapping) and isinstance(before, Mapping) and isinstance(after, Mapping)):
        return after
    merged = {
        key: _apply_changes(target.get(key, _ABSENT), before.get(key, _ABSENT), after.get(key, _ABSENT))
        for key in {*target, *before, *after}
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _normalize_settings(settings: ComponentConfig) -> ComponentConfig:
    """Use current key names, and omit a referring model's backbone, which its weights determine."""
    names = [name for name in _CONFIG_KEYS if name != "backbone" or settings.get("flow")]
    return migrate_settings({name: settings.get(name) for name in names})
