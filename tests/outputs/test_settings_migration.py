import json
from pathlib import Path

from support import ROOT

from oast_mm.apis.config_validation import iterate_dotted_keys, validate_option_keys
from oast_mm.apis.model_zoo import load_config
from oast_mm.outputs.settings_migration import migrate_settings

RELEASES = json.loads((ROOT / "oast_mm" / "assets" / "released_models.json").read_bytes())
SECTIONS = ("inference", "self_tuning")


def test_papers_released_settings_migrate_to_its_current_config():
    name = "oast_mm::oast/oast_mobilevit3d.py"
    (release,) = (release for release in RELEASES if release["model"] == name)
    migrated, config = migrate_settings(release["settings"]), load_config(name).to_dict()
    assert [migrated[key] for key in SECTIONS] == json.loads(json.dumps([config[key] for key in SECTIONS]))


def test_every_released_setting_migrates_to_a_current_key():
    for release in RELEASES:
        migrated = migrate_settings(release["settings"])
        assert migrate_settings(migrated) == migrated
        validate_option_keys(
            [key for name in SECTIONS for key in iterate_dotted_keys(migrated[name], name)], {}, migrated
        )


def test_flat_values_move_to_their_components():
    record = json.loads((Path(__file__).with_name("records") / "0.3.0.json").read_bytes())["balanced"]
    inference, self_tuning = map(migrate_settings(record["settings"]).get, SECTIONS)
    assert inference["postprocessors"] == [dict(type="TemporalSmoothing", weight=0.7)]
    assert self_tuning["pseudo_labeler"]["transforms"][1] == dict(
        type="TemperatureSharpening", temperature=0.5
    )
    assert (self_tuning["optimizer"]["lr"], self_tuning["schedule"]["relabel_interval"]) == (5e-4, 2)
