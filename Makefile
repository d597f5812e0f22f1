PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs test-oldest benchmarks

demo: $(VENV)/.installed
	$(BIN)/tuners demo

test: $(VENV)/.installed-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual and its API reference, in site/. A broken link or a docstring's mistake fails it.
docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build --strict

# The lowest version of each direct dependency that pyproject.toml admits.
test-oldest: $(VENV)/.installed
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install -q --python .venv-oldest --resolution lowest-direct -e ".[test]"
	.venv-oldest/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal

# The comparisons with other tuners, which need PyTorch and so get an environment of their own.
# The suites of real tuning problems also need YAHPO_DATA; see benchmarks/referee/tasks.py.
benchmarks:
	$(PYTHON) -m venv .venv-benchmarks
	.venv-benchmarks/bin/pip install -q -e . -r benchmarks/requirements.txt
	OMP_NUM_THREADS=1 .venv-benchmarks/bin/python benchmarks/referee/score.py $(SUITES)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
