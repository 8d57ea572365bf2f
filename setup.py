import runpy
import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


class BuildWithConfigs(build_py):
    """Copies `configs` to `oast_mm/.mim`, where mmengine looks for a package's configs."""

    def run(self) -> None:
        super().run()
        target = Path(self.build_lib, "oast_mm", ".mim", "configs")
        shutil.copytree(
            ROOT / "configs", target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
        )


def read_requirements(name: str) -> list[str]:
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(
    name="oast_mm",
    version=runpy.run_path(str(ROOT / "oast_mm" / "version.py"))["__version__"],
    description="Find the main object in a video and mask it in every frame, with no prompt",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0 AND CC-BY-NC-4.0 AND CC-BY-3.0",  # the code, the weights and the demo clip
    python_requires=">=3.14",
    packages=find_packages(include=["oast_mm*"]),
    package_data={"oast_mm": ["weights/*", "assets/*", ".mim/model-index.yml"]},
    include_package_data=False,
    cmdclass={"build_py": BuildWithConfigs},
    install_requires=read_requirements("runtime"),
    extras_require={"dev": read_requirements("dev")},
    entry_points={"console_scripts": ["oast-mm = oast_mm.cli.main:main"]},
)
