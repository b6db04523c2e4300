# `make study ARGS="--only 05 --train missing"` passes options on to `mrc study`.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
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

$(READY): requirements.txt pyproject.toml .python-version
	@$(PYTHON) -V | grep -qF ' $(VERSION).' || { echo 'Python $(VERSION) is needed. Install it, or name it: make PYTHON=PATH'; exit 1; }
	$(PYTHON) -m venv .venv
	@$(BIN)/python -V | grep -qF ' $(VERSION).' || { echo '.venv holds another Python than $(VERSION). Delete it, and run make again.'; exit 1; }
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@
