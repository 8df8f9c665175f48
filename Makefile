# Every target sets up what it needs in .venv. `make fly` installs no torch; `make test` does.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: fly test lint bytecode

fly: .venv/.product bytecode
	$(BIN)/pytest scenarios/ --rig=sim $(ARGS)

test: .venv/.development bytecode
	OPENBLAS_NUM_THREADS=1 ORT_DISABLE_TELEMETRY=1 $(BIN)/pytest tests/ -n 2 --dist=loadfile $(ARGS)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# As pip would for an ordinary install. Where Python is told not to, each process would compile hil again.
bytecode: | $(BIN)/pip
	@$(BIN)/python -m compileall -q hil

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@# Its own requirements would downgrade psutil.
	$(BIN)/pip install --quiet --no-deps rl-games==1.6.5
	touch $@ .venv/.product

# The peers pull in JAX, so they get an environment of their own.
.PHONY: bench
bench: .venv/.product bytecode .venv-bench/.peers
	$(BIN)/python -m benchmarks --peers=.venv-bench/bin/python $(ARGS)

.venv-bench/.peers: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --requirement $<
	touch $@
