PYTHON ?= python3
BIN := .venv/bin
ASK := $(BIN)/spatioroute-agent ask --scene demo

.PHONY: demo test test-all lint

demo: .venv/.base
	$(ASK) "Which way is the sofa?" --situation "I am at the table, facing the TV."
	printf '%s\n' "How many chairs are there?" "What color is the sofa?" "What color are the chairs?" | $(ASK)

# Scripted detections and tiny models. It downloads nothing, and needs no data.
test: .venv/.dev
	$(BIN)/pytest -m "not (weights or data or slow)"

# Adds the slow tests, real weights, and the third-party data in ../shared if that is there.
test-all: test
	$(BIN)/pytest -m "weights or data or slow"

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
