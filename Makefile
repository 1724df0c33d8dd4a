PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-full lint bench

run: .venv/installed
	$(BIN)/stop-inspector $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" $(ARGS)

test-full: .venv/installed-dev
	$(BIN)/pytest -m slow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install -r requirements-dev.txt
	touch $@
