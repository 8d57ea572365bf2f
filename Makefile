# onnxruntime, which runs the encoder faster, has no build for Python 3.15, so 3.14 is preferred.
PYTHON ?= $(shell tools/find_python.sh 3.14 3.15)
BIN := .venv/bin
# uv hard-links from its cache, so a second environment takes almost no time or disk space.
INSTALL := $(BIN)/uv pip install --system-certs --python $(BIN)/python
DEMO := oast_mm/assets/bunny.mp4

.PHONY: install demo test lint

install: .venv/.runtime

.venv/.uv:
	"$(or $(PYTHON),$(error pass the path of Python 3.14 or later as PYTHON=))" -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check "uv>=0.14"
	touch $@

.venv/.runtime: .venv/.uv setup.py requirements/runtime.txt
	$(INSTALL) -e .
	touch $@

.venv/.dev: .venv/.runtime requirements/dev.txt
	$(INSTALL) -r requirements/dev.txt
	touch $@

demo: .venv/.runtime
	$(BIN)/oast-mm segment $(DEMO) -o demo_output --save masks,overlay --overwrite

test: .venv/.dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
