# Every target installs what it needs, below this folder and in the user's cache.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
UV := $(BIN)/uv

# Without bytecode, each start of Ansible takes more than twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install
install: .venv/.installed

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install uv

.venv/.installed: pyproject.toml | $(UV)
	$(UV) pip install --python $(BIN)/python --editable '.[sandbox]' --group dev
	touch $@
