import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        (
            "cv2.py",
            "raise ImportError('libGL.so.1: cannot open shared object file')",
            "apt-get install libgl1",
        ),
        ("mmcv-2.1.0.dist-info/METADATA", "Name: mmcv\nVersion: 2.1.0", "pip uninstall -y mmcv "),
    ],
)
def test_broken_installation_error_names_the_fix(file, content, expected, tmp_path):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(content)
    command = [sys.executable, "-m", "oast_mm", "segment", "a.mp4", "-o", tmp_path / "out"]
    run = subprocess.run(command, env=os.environ | dict(PYTHONPATH=tmp_path), capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and expected in line
