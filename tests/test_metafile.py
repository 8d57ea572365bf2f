"""The model zoo's metafile and table, against each other and the files that they name."""

import re

import pytest
import yaml
from support import ROOT

from oast_mm.apis.model_zoo import BUNDLED_WEIGHTS

(METAFILE_PATH,) = yaml.safe_load((ROOT / "model-index.yml").read_text())["Import"]
METAFILE = yaml.safe_load((ROOT / METAFILE_PATH).read_text())
README = ROOT / METAFILE["Collections"][0]["README"]


def test_metafile_lists_every_bundled_model():
    weights = {model["Name"]: (ROOT / model["Weights"]).resolve() for model in METAFILE["Models"]}
    assert weights == {name: path.resolve() for name, path in BUNDLED_WEIGHTS.items()}


@pytest.mark.parametrize("model", METAFILE["Models"], ids=lambda model: model["Name"])
def test_table_row_matches_the_metafile_and_its_paths_exist(model):
    row = next(line for line in README.read_text().splitlines() if line.startswith(f"| `{model['Name']}` |"))
    links = [(README.parent / link).resolve() for link in re.findall(r"\]\((.+?)\)", row)]
    assert links == [(ROOT / model[key]).resolve() for key in ("Config", "Weights")]
    assert all(path.is_file() for path in links)
    expected = [*model["Results"][0]["Metrics"].values(), model["Metadata"]["FPS"]]
    assert [float(number) for number in re.findall(r"\| ([\d.]+) (?=\|)", row)] == expected
