import re

import pytest

from oast_mm import Inferencer
from oast_mm.apis.config_validation import validate_option_keys
from oast_mm.apis.model_zoo import CONFIG_DIRECTORY, load_config
from oast_mm.cli.main import main
from oast_mm.errors import ConfigError

CONFIGS = [
    "oast/best.py", "oast/fast.py", "oast/finetune.py", "oast/pseudo_label.py", "oast/oast_mobilevit3d.py",
    "quick/oast_mobilevit3d.py", "referformer/generated_rounds.py", "referformer/baseline.py",
]  # fmt: skip
SECTIONS = re.compile(
    r"model|flow|inference|self_tuning|rounds|randomness|optim_wrapper|param_scheduler|default_hooks|env_cfg"
    r"|log_processor|visualizer|(train|val|test)_(cfg|dataloader|evaluator)"
)
FREE_FORM_KEYS = {"sizes", "weights", "options", "label_options", "custom_keys"}


def iterate_sections(value, path):
    if isinstance(value, dict) and path[-1] not in FREE_FORM_KEYS:
        yield ".".join(path), value
        for key, item in value.items():
            yield from iterate_sections(item, [*path, key])
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from iterate_sections(item, [*path, str(index)])


@pytest.mark.parametrize("name", CONFIGS)
def test_every_section_accepts_its_keys_and_refuses_another(name):
    config = load_config(CONFIG_DIRECTORY / name).to_dict()
    for root in filter(SECTIONS.fullmatch, config):
        for path, section in iterate_sections(config[root], [root]):
            validate_option_keys([f"{path}.{key}" for key in section], {}, config)
            section["misspelled"] = 1
            with pytest.raises(ConfigError, match=re.escape(f"'{path}.misspelled'")):
                validate_option_keys([f"{path}.misspelled"], {}, config)
            del section["misspelled"]


def test_valid_keys_that_the_config_lacks_are_accepted():
    options = [
        "inference.accelerate=False",
        "flow.estimator.preset=fast",
        "work_dir=a",
        "randomness.deterministic=1",
    ]
    assert load_config("balanced", options).flow.estimator.preset == "fast"


def test_type_override_reports_the_previous_types_keys():
    with pytest.raises(ConfigError, match=r"'flow\.estimator\.max_size' for RAFTFlow"):
        Inferencer(options=["flow.estimator.type=RAFTFlow"])


@pytest.mark.parametrize(
    "command", ["train fast --work-dir out", "test fast fast --work-dir out", "cache-flow fast"]
)
def test_each_unknown_key_gets_one_line_before_any_work(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), "--cfg-options", "self_tunning.lr=1", "inference.misspelled.deep=1"]) == 1
    assert capsys.readouterr().err.splitlines() == [
        "error: unknown config key 'self_tunning'; did you mean 'self_tuning'?",
        "error: unknown config key 'inference.misspelled' for UnsupervisedPredictor",
    ]
    assert not list(tmp_path.iterdir())


def test_unknown_type_is_named():
    with pytest.raises(ConfigError, match="unknown type 'Misspelled'"):
        load_config("fast", ["model.decoder.type=Misspelled"])
