# Each target sets up ./.venv first, if it is missing or older than its requirements.
PYTHON ?= $(shell cat .python-version)
# The build of torch, as uv names it. "auto" suits the machine's GPU.
TORCH ?= cpu
WORKERS ?= 2

SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
# uv finds that Python, and fetches it only if none is installed. Without uv, ./.uv gets a copy.
OWN_UV := $(if $(shell command -v uv),,.uv/$(SCRIPTS)/uv)
UV := $(or $(OWN_UV),uv)
INSTALL = $(UV) pip install --python .venv --compile-bytecode --constraint constraints.txt
PYTEST = $(BIN)/python -m pytest -n $(WORKERS) $(PYTEST_OPTIONS)

# Tests start hundreds of Pythons. Without bytecode, each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-docs lint

demo: .venv/runtime
	$(BIN)/fmu-env demo

test: .venv/development
	$(PYTEST)

test-docs: .venv/development
	$(PYTEST) tests/docs

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Outside this folder, pyenv does not insist on the version that may have yet to be fetched.
.uv/$(SCRIPTS)/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/$(SCRIPTS)/python -m pip install --quiet uv

.venv/created: .python-version | $(OWN_UV)
	$(UV) venv --clear --python $(PYTHON) .venv || \
	  { echo "fmu-env needs Python $(PYTHON): install it from python.org or with your package manager."; exit 1; }
	touch $@

# PyTorch's own index has the small builds. Where it cannot be reached, the default index's build serves.
.venv/runtime: .venv/created pyproject.toml constraints.txt
	$(INSTALL) --torch-backend $(TORCH) --editable . || $(INSTALL) --editable .
	touch $@

.venv/development: .venv/runtime
	$(INSTALL) --editable ".[dev]"
	touch $@
