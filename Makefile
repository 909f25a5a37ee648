PYTHON ?= python3
CARGO ?= cargo
CARGO_TARGET_DIR ?= target

LIBRARY := $(CARGO_TARGET_DIR)/release/libduckdb_psi.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
EXTENSION := build/psi.duckdb_extension
# Scripts of released versions never change. These two are written by `make format`.
PG_SCRIPT := pg_psi/sql/pg_psi--0.4.0.sql
PG_UPGRADE := pg_psi/sql/pg_psi--0.3.0--0.4.0.sql
PG_RELEASED := pg_psi/sql/pg_psi--0.3.0.sql
SQLLOGICTEST := --manifest-path tests/sqllogictest/Cargo.toml
BIN := .venv/bin
SPARK := build/venv-spark/installed
REQUIREMENTS := scripts/requirements
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile -r

# PG_CONFIG picks the PostgreSQL that pg_psi is built for and installed into.
PG_CONFIG ?= pg_config
PG_MAJOR = $(shell $(PG_CONFIG) --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
EVERY_CRATE = --workspace --no-default-features --features pg_psi/pg$(PG_MAJOR)
WITH_PG = $(EVERY_CRATE) --exclude psi-browser
export PG_CONFIG
export PGRX_PG_CONFIG_PATH := $(PG_CONFIG)

# The tests start a Python for each DuckDB, which would compile its modules every time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build build-all build-sqllogictest postgres install-pg demo test test-rust test-sql test-postgres-versions test-spark test-soak test-timing test-arm fuzz lint format bench bench-large bench-papers clean
include python.mk

# Leaves build/psi.duckdb_extension.
build:
	$(CARGO) build --release --locked
	$(PYTHON) scripts/package_extension.py $(LIBRARY) $(EXTENSION)

# Both extensions. Everything that needs PostgreSQL builds the same crates, so dependencies are built once.
build-all: postgres
	$(CARGO) build --release --locked $(WITH_PG) --exclude psi-fuzz
	$(PYTHON) scripts/package_extension.py $(LIBRARY) $(EXTENSION)
	install -D -m 755 $(CARGO_TARGET_DIR)/release/libpg_psi.so build/pg$(PG_MAJOR)/pg_psi.so

# What runs tests/sql/*.slt. It waits for the databases, so it is not optimised.
build-sqllogictest:
	$(CARGO) build --locked $(SQLLOGICTEST) --target-dir $(CARGO_TARGET_DIR)
	install -D -m 755 $(CARGO_TARGET_DIR)/debug/psi-sqllogictest build/psi-sqllogictest

# Installs what building and testing pg_psi needs, if the machine lacks it.
postgres:
	@scripts/ensure_postgres.sh

# Run `make build-all` first if this needs sudo.
install-pg: $(if $(SUDO_USER),,build-all)
	install -D -m 755 -t '$(DESTDIR)$(shell $(PG_CONFIG) --pkglibdir)' build/pg$(PG_MAJOR)/pg_psi.so
	install -D -m 644 -t '$(DESTDIR)$(shell $(PG_CONFIG) --sharedir)/extension' pg_psi/pg_psi.control pg_psi/sql/*.sql

# make demo [A=file B=file KEY=column [B_KEY=column] [KIND=email]]
# The values travel in the environment, so the shell never parses a file name.
demo: export DEMO_A := $(value A)
demo: export DEMO_B := $(value B)
demo: export DEMO_KEY := $(value KEY)
demo: export DEMO_B_KEY := $(value B_KEY)
demo: export DEMO_KIND := $(value KIND)
demo: build .venv/demo.installed
	@PYTHONPATH=duckdb_psi/python $(BIN)/python demo/demo.py --a="$$DEMO_A" --b="$$DEMO_B" --key="$$DEMO_KEY" \
		--b-key="$$DEMO_B_KEY" --kind="$$DEMO_KIND"

test: test-rust test-sql

# Without --tests, cargo would also compile the examples, which `make lint` checks.
test-rust: postgres
	$(CARGO) test --release --locked $(WITH_PG) --tests

# The sqllogictest files and the end-to-end tests. PYTEST='-k budget' picks some.
test-sql: build-all build-sqllogictest .venv/test.installed \
		build/venv-oldest-duckdb/installed build/venv-openmined/installed
	@scripts/ensure_packages.sh tinyproxy-bin openssh-client openssh-server
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 $(PYTEST)

# PostgreSQL's tests on its oldest and newest release, from conda-forge. Needs micromamba.
PG_VERSIONS ?= 13 18
test-postgres-versions: $(PG_VERSIONS:%=test-postgres-%)

test-postgres-%: build/postgresql-%/include/server/xlocale.h
	$(MAKE) install-pg test-sql PG_CONFIG=$(abspath build/postgresql-$*/bin/pg_config) \
		PYTEST="$(or $(PYTEST),-k 'postgres or master_key or releases')"

# The headers of conda-forge's 18 include this file, which glibc no longer has.
.PRECIOUS: build/postgresql-%/include/server/xlocale.h
build/postgresql-%/include/server/xlocale.h:
	micromamba create --yes --quiet --prefix $(abspath build/postgresql-$*) --channel conda-forge postgresql=$*
	echo '#include <locale.h>' > $@

# Needs Java 17 or later, and downloads half a gigabyte.
test-spark: build-all $(SPARK)
	build/venv-spark/bin/pytest tests/spark/*.py $(PYTEST)

# 32 queriers against each engine, for SOAK_SECONDS (600).
test-soak: build-all .venv/test.installed
	$(BIN)/pytest --capture=no tests/soak/test_soak.py $(PYTEST)

# Looks for a dependence of the kernel's time on secrets; see docs/kernel.md.
test-timing:
	$(CARGO) run --release --locked --package psi-kernel --example timing

# The kernel's and the core's tests for 64-bit ARM, under emulation. ARM_TESTS=vole picks some.
test-arm:
	scripts/test_arm.sh $(ARM_TESTS)

# Ten minutes for each parser; see fuzz/README.md.
fuzz:
	fuzz/run.sh

lint: build-all .venv/test.installed
	$(CARGO_TARGET_DIR)/release/pg_psi_sql | diff $(PG_SCRIPT) -
	$(CARGO_TARGET_DIR)/release/pg_psi_sql $(PG_RELEASED) | diff $(PG_UPGRADE) -
	$(CARGO) fmt --all --check
	$(CARGO) clippy --release --locked $(EVERY_CRATE) --all-targets -- --deny warnings
	$(CARGO) clippy --release --locked --package psi-core -- --deny warnings
	$(CARGO) fmt $(SQLLOGICTEST) --check
	$(CARGO) clippy --locked $(SQLLOGICTEST) --target-dir $(CARGO_TARGET_DIR) -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: build-all .venv/test.installed
	$(CARGO_TARGET_DIR)/release/pg_psi_sql > $(PG_SCRIPT)
	$(CARGO_TARGET_DIR)/release/pg_psi_sql $(PG_RELEASED) > $(PG_UPGRADE)
	$(CARGO) fmt --all
	$(CARGO) fmt $(SQLLOGICTEST)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# make bench [ONLY=publish,join] [PEERS=no] [SCALE=0.01] [RUNS=3] [DOCS=yes]; see bench/README.md.
bench: build-all .venv/harness.installed $(if $(filter no,$(PEERS)),,build/venv-peers/installed) \
		$(if $(ONLY),$(if $(findstring spark,$(ONLY))$(findstring interop,$(ONLY)),$(SPARK)),$(SPARK)) \
		$(if $(ONLY),$(if $(findstring browser,$(ONLY))$(findstring page,$(ONLY)),page-in-chromium),page-in-chromium)
	$(CARGO) build --release --locked $(WITH_PG) --examples
	@$(BIN)/python -m bench $(if $(ONLY),--only=$(ONLY)) $(if $(SCALE),--scale=$(SCALE)) \
		$(if $(RUNS),--runs=$(RUNS)) $(if $(filter no,$(PEERS)),--no-peers) \
		$(if $(filter yes,$(DOCS)),--write-docs)

# Warehouse scale: some 20 minutes, and 15 GB of disk.
bench-large:
	@$(MAKE) --no-print-directory bench ONLY=large PEERS=no

# The papers' own tables: some 10 minutes.
bench-papers:
	@$(MAKE) --no-print-directory bench ONLY=kiss,resende-aranha PEERS=no

clean:
	$(CARGO) clean
	rm -rf build .venv

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/%.installed: $(REQUIREMENTS)/%.txt $(REQUIREMENTS)/demo.txt $(REQUIREMENTS)/harness.txt | .venv/pyvenv.cfg
	$(BIN)/python $(PIP_INSTALL) $<
	@touch $@

# Packages that cannot share .venv: another DuckDB, Spark, and the peers.
build/venv-%/installed: $(REQUIREMENTS)/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) $<
	@touch $@

include packaging.mk
include community.mk
include pgxn.mk
include pipelines.mk
include browser.mk
