# Each target sets up what it needs in $(VENV).
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
PY := $(VENV)/bin/python
INSTALL := $(PY) -m pip install --quiet --disable-pip-version-check
EDITABLE := $(INSTALL) --no-build-isolation --config-settings=build-dir=build/editable --editable

.PHONY: demo test lint bench reproduce

$(VENV)/.tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) meson-python meson ninja Cython scipy
	touch $@

.PRECIOUS: $(VENV)/.with-%
$(VENV)/.with-%: $(VENV)/.tools
	$(EDITABLE) '.[$*]'
	touch $@

demo: $(VENV)/.with-plot
	$(VENV)/bin/adl demo

test: $(VENV)/.with-dev
	$(PY) -m pytest --quiet --numprocesses=auto --maxprocesses=8

lint: $(VENV)/.with-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/cython-lint src
	$(VENV)/bin/mypy

bench: $(VENV)/.with-bench
	$(PY) -m bench.compare "$(CASES)"

reproduce: $(VENV)/.with-bench
	$(PY) -m bench.reproduce $(ARGS)
