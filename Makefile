PYTHON ?= python3
CARGO ?= cargo
CARGO_TARGET_DIR ?= target

LIBRARY := $(CARGO_TARGET_DIR)/release/libduckdb_psi.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
EXTENSION := build/psi.duckdb_extension
# Every target builds the same crates, so that their dependencies keep the same features and are built once.
CRATES := --workspace
BIN := .venv/bin
REQUIREMENTS := scripts/requirements
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile -r

.PHONY: build demo test test-rust test-sql lint format bench clean

# Leaves build/psi.duckdb_extension.
build:
	$(CARGO) build --release --locked $(CRATES)
	$(PYTHON) scripts/package_extension.py $(LIBRARY) $(EXTENSION)

# make demo [A=file B=file KEY=column [B_KEY=column] [KIND=email]]
# The values travel in the environment, so the shell never parses a file name.
demo: export DEMO_A := $(value A)
demo: export DEMO_B := $(value B)
demo: export DEMO_KEY := $(value KEY)
demo: export DEMO_B_KEY := $(value B_KEY)
demo: export DEMO_KIND := $(value KIND)
demo: build .venv/demo.installed
	@$(BIN)/python demo/demo.py --a="$$DEMO_A" --b="$$DEMO_B" --key="$$DEMO_KEY" \
		--b-key="$$DEMO_B_KEY" --kind="$$DEMO_KIND"

test: test-rust test-sql

test-rust:
	$(CARGO) test --release --locked $(CRATES)

# The sqllogictest files and the end-to-end tests. PYTEST='-k budget' picks some.
test-sql: build .venv/test.installed build/venv-oldest-duckdb/installed
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 $(PYTEST)

lint: .venv/test.installed
	$(CARGO) fmt --all --check
	$(CARGO) clippy --release --locked $(CRATES) --all-targets -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: .venv/test.installed
	$(CARGO) fmt --all
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# make bench [ONLY=publish,join] [PEERS=no] [SCALE=0.01] [RUNS=3] [DOCS=yes]; see docs/benchmarks.md.
bench: build .venv/demo.installed $(if $(filter no,$(PEERS)),,build/venv-peers/installed)
	@CARGO='$(CARGO)' $(BIN)/python -m bench $(if $(ONLY),--only=$(ONLY)) $(if $(SCALE),--scale=$(SCALE)) \
		$(if $(RUNS),--runs=$(RUNS)) $(if $(filter no,$(PEERS)),--no-peers) \
		$(if $(filter yes,$(DOCS)),--write-docs)

clean:
	$(CARGO) clean
	rm -rf build .venv

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/%.installed: $(REQUIREMENTS)/%.txt $(REQUIREMENTS)/demo.txt | .venv/pyvenv.cfg
	$(BIN)/python $(PIP_INSTALL) $<
	@touch $@

# Packages that cannot share .venv: another DuckDB, and the benchmark's peers.
build/venv-%/installed: $(REQUIREMENTS)/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) $<
	@touch $@
