# Each target sets up ./.venv first, if it is missing or older than its requirements.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
WORKERS ?= 2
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

.venv/runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	touch $@

.venv/development: .venv/runtime
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
