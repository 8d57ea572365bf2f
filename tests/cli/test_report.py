import base64
import io
import re

import numpy as np
from PIL import Image
from support import make_square_mask, write_images

from oast_mm.cli.main import main


def test_the_page_is_self_contained_shows_the_worst_frame_first_and_keeps_names_as_text(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    write_images(tmp_path / "truth" / name, [make_square_mask()] * 5)
    write_images(
        tmp_path / "pred" / name,
        [
            make_square_mask(),
            make_square_mask(left=35),
            np.zeros((64, 96), bool),
            make_square_mask(),
            make_square_mask(),
        ],
    )
    page = tmp_path / "report.html"
    assert main(["eval", str(tmp_path / "pred"), str(tmp_path / "truth"), "--report", str(page)]) == 0
    html = page.read_text()
    assert name not in html and "&lt;img src=x" in html
    assert re.findall(r"frame (\d+): J&amp;F", html) == ["00002", "00001", "00003"]
    assert 'points="0.0,40.0 50.0,100.0 100.0,0.0"' in html
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.*?)"', html))


def test_a_single_image_is_drawn_on_its_source(segment, tmp_path):
    write_images(tmp_path / "in", [np.full((64, 96, 3), 200, np.uint8)], "photo.png")
    write_images(tmp_path / "truth" / "photo", [make_square_mask()], "photo.png")
    assert segment(tmp_path / "in" / "photo.png", "--no-adapt") == 0
    page, directories = tmp_path / "report.html", [str(tmp_path / name) for name in ("out", "truth")]
    assert main(["eval", *directories, "--protocol", "labelled", "--report", str(page)]) == 0
    jpeg = base64.b64decode(re.findall(r'base64,(.*?)"', page.read_text())[0])
    assert np.asarray(Image.open(io.BytesIO(jpeg))).min(axis=2).mean() > 40
