# Each target sets up ./.venv first, if it is missing or older than its requirements.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint

demo: .venv/runtime
	$(BIN)/fmu-env demo

test: .venv/development
	$(BIN)/python -m pytest $(PYTEST_OPTIONS)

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
