# `make study ARGS="--only 05 --train missing"` passes options on to `mrc study`.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: study test lab setup

study: $(READY)
	$(BIN)/mrc study $(ARGS)

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 $(ARGS)

lab: $(READY)
	$(BIN)/jupyter lab notebooks

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@
