PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# Many tests start a process, which would compile every module anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint wheel-check lowest-check windows-check benchmarks

demo: $(VENV)/app-installed
	$(BIN)/lumina-app screen case118 --loads case118_year

test: $(VENV)/dev-installed
	$(BIN)/pytest

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(VENV)/dev-installed
	$(BIN)/python .ci/check_wheel.py

# The lowest versions that pyproject.toml allows, ahead of those in the environment.
LOWEST := $(abspath $(VENV))/lowest
WITH_LOWEST := PYTHONPATH=$(LOWEST) NUMBA_CACHE_DIR=$(LOWEST)/kernels
lowest-check: $(VENV)/dev-installed
	rm -rf $(LOWEST)
	$(BIN)/python .ci/requirements.py lowest > $(LOWEST).txt
	$(BIN)/python -m pip install -qq --no-compile --target $(LOWEST) --requirement $(LOWEST).txt
	$(WITH_LOWEST) $(BIN)/python .ci/smoke.py
	$(WITH_LOWEST) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/pytest --quiet tests/scenarios
	$(WITH_LOWEST) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/pytest --quiet tests/screening/test_long_runs.py -k cluster

windows-check: $(VENV)/dev-installed
	VENV=$(VENV) .ci/windows --install
	.ci/windows .ci/smoke.py

benchmarks: $(VENV)/dev-installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/app-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/app-installed
