PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The peers bring pins of their own, so they are kept apart.
BENCH := $(VENV)-bench
AUTOGLUON := $(VENV)-autogluon
OLDEST := $(VENV)-oldest
TORCH ?= torch==2.13.0
PYTEST := $(BIN)/pytest -q -n 2 --dist worksteal
NO_ADAPTERS := --ignore tests/spark --ignore tests/torch --ignore tests/test_river.py

.PHONY: demo test test-slow test-oldest test-all lint docs bench bench-autogluon

demo: $(VENV)/.base
	$(BIN)/bregman combine examples/macro.csv

test: $(VENV)/.dev
	$(PYTEST) $(NO_ADAPTERS) -m "not slow and not interpreted"
	NUMBA_DISABLE_JIT=1 $(PYTEST) $(NO_ADAPTERS) -m "not slow and interpreted"

# The adapters, which need PyTorch and Java 17, the manual's code blocks, and whatever else takes long.
test-slow: $(VENV)/.all
	$(PYTEST) -m "slow and not interpreted"
	NUMBA_DISABLE_JIT=1 $(PYTEST) -m "slow and interpreted"

# The parts that lean most on other libraries, on the oldest versions that pyproject.toml allows.
test-oldest: $(OLDEST)/.oldest
	$(OLDEST)/bin/pytest -q -n 2 -m "not slow and not interpreted" \
		$(addprefix tests/,compiled io tables state solve learners portfolios report cli)
	$(OLDEST)/bin/pytest -q tests/test_sklearn.py

test-all: test test-slow test-oldest

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.all
	$(BIN)/mkdocs build --strict

bench: $(BENCH)/.bench
	$(BENCH)/bin/python -m benchmarks $(ONLY)

bench-autogluon: $(AUTOGLUON)/.autogluon
	$(AUTOGLUON)/bin/python -m benchmarks.autogluon $(ONLY)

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
	$(BIN)/pip install -q -e ".[docs,peers,river,sklearn,spark,torch]"
	@touch $@

$(BENCH)/.bench: pyproject.toml
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/pip install -q -e ".[bench]"
	@touch $@

# The version is pinned because AutoGluon's ensemble classes are not part of its stable interface.
$(AUTOGLUON)/.autogluon: pyproject.toml
	$(PYTHON) -m venv $(AUTOGLUON)
	$(AUTOGLUON)/bin/pip install -q "$(TORCH)"
	$(AUTOGLUON)/bin/pip install -q -e . autogluon.timeseries==1.6.3
	@touch $@

$(OLDEST)/.oldest: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	grep -oE '"[a-z0-9-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install -q -c $(OLDEST)/bounds.txt -e ".[sklearn]" \
		cvxpy pandas pyarrow pytest pytest-xdist "python-dateutil<3" xlsxwriter
	@touch $@
