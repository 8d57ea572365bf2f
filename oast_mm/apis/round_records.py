"""The record of a pseudo-label round's settings, which decides whether its directory may be resumed."""

import ast
import json
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import xxhash
from mmengine.dist import barrier, is_main_process

from oast_mm.errors import OutputError
from oast_mm.fileio.atomic import write_json
from oast_mm.fileio.migrations import migrate_config
from oast_mm.registry import ComponentConfig

from .model_zoo import BUNDLED_WEIGHTS

ROUNDS_FORMAT = 2
# `rounds` is not among these, so that a config with more rounds can resume from one with fewer.
_RESUME_KEYS = (
    "model", "flow", "inference", "self_tuning", "randomness", "train_dataloader", "train_cfg",
    "optim_wrapper", "param_scheduler", "test_dataloader", "test_evaluator",
)  # fmt: skip
# Format 1 holds only a digest, so such a round is compared with the config that mmengine saved in it, on
# these keys: its data and schedule. The others have defaults that changed with the bundled models.
_FORMAT_1_KEYS = (
    "train_dataloader.dataset.sources", "train_dataloader.batch_size", "train_cfg.max_iters", "randomness",
    "optim_wrapper.optimizer", "param_scheduler", "test_dataloader.dataset.source", "test_evaluator",
)  # fmt: skip


class _RoundRecord(TypedDict):
    format: int
    settings: NotRequired[ComponentConfig]  # absent in format 1


def validate_round_directory(
    directory: Path, student: ComponentConfig, round_cfg: ComponentConfig, teacher_weights: Path
) -> None:
    """Record the round's settings, or raise `OutputError` if ``directory`` holds a round with other ones.

    Args:
        student: The config that the round trains with.
        round_cfg: The round's item of ``rounds``.
    """
    settings = _convert_to_json(
        {key: student.get(key) for key in _RESUME_KEYS}
        | dict(
            round=round_cfg,
            load_from=_get_weights_identity(Path(student["load_from"])),
            teacher=_get_weights_identity(teacher_weights),
        )
    )
    path = directory / "round.json"
    if path.exists():
        record = _read_record(path)
        if record["format"] == 1:
            changed_keys = _compare_format_1_round(directory, student)
        else:
            stored = migrate_config(record["settings"])
            changed_keys = [key for key in settings if stored.get(key) != settings[key]]
        if changed_keys:
            raise OutputError(
                f"{directory}: comes from other settings or weights ({', '.join(changed_keys)}); "
                "choose another --work-dir"
            )
    barrier()  # every rank has read the record before it is replaced
    if is_main_process():
        write_json(path, dict(format=ROUNDS_FORMAT, settings=settings))


def _read_record(path: Path) -> _RoundRecord:
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    match record:
        case {"format": int(version)} if version > ROUNDS_FORMAT:
            raise OutputError(f"{path}: was written by a newer oast_mm; upgrade to resume it")
        case {"format": 1} | {"format": 2, "settings": dict()}:
            return record
    raise OutputError(f"{path}: is corrupt; choose another --work-dir")


def _get_weights_identity(path: Path) -> str:
    """Bundled weights are identified by name, so that a round survives a reinstallation or an upgrade."""
    if path in BUNDLED_WEIGHTS.values():
        return path.stem
    return xxhash.xxh3_128_hexdigest(path.read_bytes())


def _compare_format_1_round(directory: Path, student: ComponentConfig) -> list[str]:
    """The keys on which a round that version 0.3.0 or earlier wrote differs from ``student``."""
    saved_configs = [*sorted(directory.glob("*/vis_data/config.py")), *directory.glob("*.py")]
    if not saved_configs:  # if training has not started, the labels are checked against their own records
        has_weights = any(file.suffix in (".pth", ".safetensors") for file in directory.iterdir())
        return ["its saved config is missing"] * has_weights
    stored = migrate_config(_parse_saved_config(saved_configs[0]))
    changed_keys = [key for key in _FORMAT_1_KEYS if _get_setting(stored, key) != _get_setting(student, key)]
    stored_weights, weights = Path(stored.get("load_from") or ""), Path(student["load_from"])
    if weights in BUNDLED_WEIGHTS.values():
        has_same_weights = stored_weights.parts[-3:] == weights.parts[-3:]
    else:  # format 1 identified the file by its path and modification time
        is_unchanged = weights.stat().st_mtime <= saved_configs[0].stat().st_mtime
        has_same_weights = stored_weights.resolve() == weights.resolve() and is_unchanged
    return changed_keys + ["load_from"] * (not has_same_weights)


def _parse_saved_config(path: Path) -> ComponentConfig:
    """Read mmengine's dump of a config, which is assignments of literals, without executing it."""

    class DictCallTransformer(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            if node.args:  # `dict({...})`, for keys that are not identifiers
                return self.visit(node.args[0])
            values = [self.visit(keyword.value) for keyword in node.keywords]
            return ast.Dict([ast.Constant(keyword.arg) for keyword in node.keywords], values)

    try:
        return {
            ast.unparse(statement.targets[0]): ast.literal_eval(DictCallTransformer().visit(statement.value))
            for statement in ast.parse(path.read_bytes()).body
            if isinstance(statement, ast.Assign)
        }
    except (SyntaxError, ValueError) as error:
        raise OutputError(f"{path}: is not a saved config; choose another --work-dir") from error


def _get_setting(config: ComponentConfig, dotted_key: str) -> object:
    value: Any = config
    for key in dotted_key.split("."):
        value = (value or {}).get(key)
    return _convert_to_json(value)


def _convert_to_json(value: object) -> Any:
    """Tuples become lists. The paths of pseudo labels are dropped, so that a work directory can be moved."""

    def drop_label_path(section: dict[str, object]) -> dict[str, object]:
        return section | dict(root=None) if section.get("type") == "PseudoLabelled" else section

    return json.loads(json.dumps(value, default=str), object_hook=drop_label_path)
