PYTHON ?= python3
BIN := .venv/bin
ASK := $(BIN)/spatioroute-agent ask --scene demo

.PHONY: demo test lint

demo: .venv/.base
	$(ASK) "Which way is the sofa?" --situation "I am at the table, facing the TV."
	printf '%s\n' "How many chairs are there?" "What color is the sofa?" "What color are the chairs?" | $(ASK)

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/.base
