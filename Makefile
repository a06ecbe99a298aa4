PYTHON ?= python3
# The FAISS build: cpu or gpu.
FAISS ?= cpu
BIN := .venv/bin
INSTALLED := .venv/installed-$(FAISS)

.PHONY: install demo test test-long lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[$(FAISS),dev]'
	touch $@

demo: install
	$(BIN)/irisray demo

test: install
	$(BIN)/pytest

test-long: install
	command -v strace && command -v ip && command -v chromium && ls /usr/lib/postgresql/*/bin/initdb \
		|| (apt-get update && apt-get install -y strace iproute2 postgresql chromium)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[long]'
	$(BIN)/pytest -m long

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
