PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The peers bring pins of their own, so they are kept apart.
BENCH := $(VENV)-bench
TORCH ?= torch==2.13.0
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile
NO_ADAPTERS := --ignore tests/spark --ignore tests/torch --ignore tests/test_river.py

.PHONY: demo test test-all lint docs bench

demo: $(VENV)/.base
	$(BIN)/bregman combine examples/co2.csv

test: $(VENV)/.dev
	$(PYTEST) $(NO_ADAPTERS) -m "not slow and not interpreted"
	NUMBA_DISABLE_JIT=1 $(PYTEST) $(NO_ADAPTERS) -m "not slow and interpreted"

# Also the adapters, which need PyTorch and Java 17, and the manual's code blocks.
test-all: $(VENV)/.all test
	$(PYTEST) -m "slow and not interpreted"

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.all
	$(BIN)/mkdocs build --strict

bench: $(BENCH)/.bench
	$(BENCH)/bin/python -m benchmarks $(ONLY)

# Each of these is installed once, and again when pyproject.toml changes.
$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.dev: $(VENV)/.base
	$(BIN)/pip install -q -e ".[dev]"
	@touch $@

$(VENV)/.all: $(VENV)/.dev
	$(BIN)/pip install -q "$(TORCH)"
	$(BIN)/pip install -q -e ".[docs,river,sklearn,spark,torch]"
	@touch $@

$(BENCH)/.bench: pyproject.toml
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/pip install -q -e ".[bench]"
	@touch $@
