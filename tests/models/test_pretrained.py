import huggingface_hub
import pytest

from oast_mm.apis.model_zoo import BUNDLED_WEIGHTS, load_config
from oast_mm.models.pretrained import PINNED_REVISIONS, resolve_model_directory


def find_hub_names(value):
    if isinstance(value, dict):
        return {value.get("pretrained")} - {None} | find_hub_names(list(value.values()))
    return set().union(*map(find_hub_names, value)) if isinstance(value, list | tuple) else set()


def test_bundled_models_use_only_pinned_hub_models():
    assert (
        find_hub_names([load_config(name).to_dict() for name in BUNDLED_WEIGHTS]) == PINNED_REVISIONS.keys()
    )


@pytest.mark.parametrize("name", PINNED_REVISIONS)
def test_pinned_revision_is_downloaded_when_only_main_is_cached(name, tmp_path, monkeypatch):
    def find_cached_file(repository, file, revision=None):
        return None if revision else str(tmp_path / "main" / file)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", find_cached_file)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, file, revision: tmp_path / revision / file
    )
    assert resolve_model_directory.__wrapped__(name, "--encoder") == tmp_path / PINNED_REVISIONS[name]
