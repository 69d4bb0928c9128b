# Each target first sets up .venv with Python 3.14. Give PYTHON=/path/to/python to choose one.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable
COMPILE := $(BIN)/python -m compileall -q pipeline  # an editable install leaves that undone

.PHONY: demo test lint setup

demo: setup
	$(BIN)/python cli.py demo

# xdist would start the files of most tests first, and leave the few slow tests to the end.
test: .venv/dev-installed
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/python -m pytest \
		--numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: .venv/installed

.venv/installed: setup.cfg | $(BIN)/uv
	$(INSTALL) ".[slides]"
	$(COMPILE)
	touch $@

.venv/dev-installed: setup.cfg | $(BIN)/uv
	$(INSTALL) ".[dev,ray,slides,staintools]"
	$(COMPILE)
	touch $@ .venv/installed

$(BIN)/uv:
	@if $(PYTHON) -c "" 2>/dev/null; then $(PYTHON) -m venv .venv; \
	elif command -v uv >/dev/null; then uv venv --seed --allow-existing --python $(VERSION) .venv; \
	else echo "histoshift needs Python $(VERSION), and $(PYTHON) was not found." \
		"Install it from python.org; or install uv (pip install uv), which fetches it;" \
		"or run: make PYTHON=/path/to/python$(VERSION)" >&2; exit 1; fi
	$(BIN)/python -m pip install --quiet uv
