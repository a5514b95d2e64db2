# Every target installs what it needs, below this folder and in the user's cache.

PYTHON ?= python3
# Tests spend much of their time waiting, so there are more workers than cores.
JOBS ?= 4

BIN := $(CURDIR)/.venv/bin
UV := $(BIN)/uv
PYTEST := -m pytest --numprocesses $(JOBS) --dist loadgroup
ENGINE_TESTS := $(addprefix tests/integration/engine/test_,reach.py same_behaviour.py spec_variables.py)
LATER_CORES := .venvs/2.19/.installed .venvs/newest/.installed

# Without bytecode, each start of Ansible takes more than twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-rest test-node test-slow quick lint collection galaxy install clean

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile

demo: install ## Run an example operator on a real API server
	$(BIN)/python examples/demo.py

test: install ## Run the tests on the image's Ansible, apart from the slow ones
	$(BIN)/python $(PYTEST) -m 'not slow'

# Tests on the node run one after another and mostly wait, so the others run beside them.
test-rest: install ## Run all that `test` leaves out
	$(MAKE) --jobs 2 --keep-going --output-sync test-node test-slow

test-node: install
	$(BIN)/python -m pytest tests/node

test-slow: install galaxy $(LATER_CORES)
	$(BIN)/python $(PYTEST) --maxprocesses 3 -m 'slow and not newest' --ignore tests/node
	.venvs/2.19/bin/python $(PYTEST) --maxprocesses 2 -m core -k 'not [cold]' $(ENGINE_TESTS)
	.venvs/newest/bin/python $(PYTEST) --maxprocesses 3 -m 'core or newest' -k 'not [cold]'

quick: install ## Run the tests that need no server
	$(BIN)/python -m pytest --quiet tests/unit

lint: install ## Run ruff, mypy, import-linter and ansible-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(BIN):$$PATH" ansible-lint --offline

collection: install ## Build the tarball for Galaxy in dist. Needs REPOSITORY=URL
	PATH="$(BIN):$$PATH" .ci/build-collection "$$REPOSITORY" dist

galaxy: .venvs/importer/.installed ## Check that Galaxy's importer accepts the collection
	PATH="$(CURDIR)/$(<D)/bin:$$PATH" .ci/import-collection

install: .venv/.installed ## Install Trimtab and the development tools in .venv

clean: ## Remove the environments
	rm -rf .venv .venvs

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install uv

# As the README installs it, with the versions that are in the image.
.venv/.installed: pyproject.toml | $(UV)
	$(UV) pip install --python $(BIN)/python --editable '.[image,sandbox]' --group dev
	touch $@

# Apart, since it holds back ansible-lint and attrs.
.venvs/importer/.installed: | $(UV)
	$(UV) venv --allow-existing --python $(BIN)/python $(@D)
	$(UV) pip install --python $(@D)/bin/python galaxy-importer
	touch $@

# ansible-core 2.19, which rewrote templating, and the newest that this machine's Pythons allow.
.venvs/2.19/.installed: PYTHONS := 3.12 3.11 3.13
.venvs/2.19/.installed: PINS := 'ansible-core==2.19.*'
.venvs/newest/.installed: PYTHONS := 3.15 3.14 3.13 3.12 3.11

$(LATER_CORES): pyproject.toml | $(UV)
	$(UV) venv --allow-existing --python "$$(.ci/find-python $(PYTHONS) || echo $(PYTHON))" $(@D)
	$(UV) pip install --python $(@D)/bin/python --editable '.[sandbox]' --group test $(PINS)
	touch $@
