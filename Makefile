PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The tests and the demo start many processes, and each would otherwise compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow check wheel-check

demo: $(VENV)/.product
	$(BIN)/pricegrove demo $(ARGS)

test: $(VENV)/.development
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(VENV)/.development
	$(PYTEST) -m slow $(ARGS)

check: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo, from a built wheel, in a fresh environment outside the checkout.
wheel-check: $(VENV)/.development
	deploy/check-wheel.sh $(BIN)

# uv installs in seconds what takes pip minutes.
$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pricegrove needs Python 3.11 or newer")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint deploy/constraints.txt uv

INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint deploy/constraints.txt

$(VENV)/.product: pyproject.toml deploy/constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.development: pyproject.toml deploy/constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	touch $@
