PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo install test lint bench campaign
.PRECIOUS: $(VENV)/.has-%

demo: install
	$(BIN)/pdwatch demo

install: $(VENV)/.has-core

test: lint
	bash .ci/debian-packages
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python -m tests.benchmarks $(ONLY)

campaign: $(VENV)/.has-test
	$(BIN)/python -m tests.benchmarks.campaign $(ONLY)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pdwatch needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	@echo "Installing pdwatch and its libraries into $(VENV)"
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
