# Every target sets up what it needs in .venv. `make fly` installs no torch; `make test` does.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: fly test lint

fly: .venv/.product
	$(BIN)/pytest scenarios/ --rig=sim $(ARGS)

test: .venv/.development
	$(BIN)/pytest tests/ -n 2 $(ARGS)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
