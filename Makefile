# Each target sets up what it needs in $(VENV).
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
PY := $(VENV)/bin/python
INSTALL := -m pip install --quiet --disable-pip-version-check
PYTEST := -m pytest --quiet --numprocesses=auto --maxprocesses=8
NATIVE_TESTS := -m native
MINUTES ?= 30

.PHONY: demo test lint bench reproduce dist-test sanitized-build sanitize fuzz

$(VENV)/.tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PY) $(INSTALL) meson-python meson ninja Cython scipy
	touch $@

.PRECIOUS: $(VENV)/.with-%
$(VENV)/.with-%: $(VENV)/.tools
	$(PY) $(INSTALL) --no-build-isolation --config-settings=build-dir=$(VENV)/build \
		$(addprefix --config-settings=setup-args=,$(SETUP)) --editable '.[$*]'
	touch $@

demo: $(VENV)/.with-plot
	$(VENV)/bin/adl demo

# Everything on the fastest instruction set, then the kernels' tests on each other one that runs here.
test: $(VENV)/.with-dev
	$(PY) $(PYTEST)
	for isa in $$($(PY) -c 'from adl._core.kernels import USABLE; print(*USABLE[1:])'); do \
		ADL_SIMD=$$isa $(PY) $(PYTEST) $(NATIVE_TESTS) || exit; \
	done

lint: $(VENV)/.with-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/cython-lint src examples bench
	$(VENV)/bin/mypy

bench: $(VENV)/.with-bench
	$(PY) -m bench.compare "$(CASES)"

# Build the sdist and its wheel (unoptimised, to save time). In a new environment elsewhere,
# run the demo and the embedding example.
dist-test: $(VENV)/.with-dev
	rm -rf $(VENV)/dist
	$(PY) -m build --no-isolation --outdir $(VENV)/dist -Csetup-args=-Doptimization=0 \
		> $(VENV)/dist.log 2>&1 || { cat $(VENV)/dist.log; exit 1; }
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(PYTHON) -m venv "$$away/env"; cp -r examples/embedding $(VENV)/dist/*.whl "$$away"; cd "$$away"; \
	env/bin/python $(INSTALL) *.whl; \
	env/bin/adl demo; \
	env/bin/python $(INSTALL) Cython 'setuptools>=70.1' pytest; \
	env/bin/python $(INSTALL) --no-build-isolation ./embedding; \
	env/bin/python -m pytest --quiet embedding

SANITIZED := PATH="$(abspath .venv-sanitize)/bin:$$PATH" PYTHONMALLOC=malloc \
	LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
	.venv-sanitize/bin/python

sanitized-build:
	$(MAKE) VENV=.venv-sanitize .venv-sanitize/.with-dev \
		SETUP='-Db_sanitize=address,undefined -Db_lundef=false -Dbounds_checks=true -Doptimization=1 -Ddebug=true'

sanitize: sanitized-build
	$(SANITIZED) -m pytest --quiet --capture=sys $(NATIVE_TESTS)

fuzz: sanitized-build
	$(SANITIZED) -m tests.contract.fuzz $(MINUTES) $(SEED)

reproduce: $(VENV)/.with-bench
	$(PY) -m bench.reproduce $(ARGS)
