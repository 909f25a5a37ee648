.PHONY: dist dist-deb test-packages test-wheel-aarch64 lint-workflows test-compose

# Leaves every artefact in dist/.
dist: dist-deb

dist-deb: build-all
	CARGO='$(CARGO)' PYTHON='$(PYTHON)' scripts/package_deb.sh $(PG_MAJOR) build/pg$(PG_MAJOR)/pg_psi.so dist

# Installs each package outside the checkout, and runs a join. Needs micromamba; see docs/installing.md.
test-packages: dist-wheel dist-duckdb dist-deb .venv/test.installed build/venv-pgxn/installed
	$(BIN)/pytest --timeout=3600 tests/packages/test_*.py -k 'not foreign' $(PYTEST)

# Runs the wheel for 64-bit ARM under emulation. Needs micromamba.
test-wheel-aarch64: dist-wheel-aarch64 .venv/test.installed
	@scripts/ensure_packages.sh qemu-user
	$(BIN)/pytest --timeout=3600 tests/packages/test_wheel.py -k foreign $(PYTEST)

# Needs micromamba. actionlint passes the workflows' scripts to shellcheck, if that is on the PATH.
lint-workflows: build/actionlint/bin/actionlint
	PATH="$(abspath $(<D)):$$PATH" actionlint

build/actionlint/bin/actionlint:
	micromamba create --yes --quiet --prefix $(abspath build/actionlint) --channel conda-forge actionlint shellcheck

# make test-compose [PREBUILT=yes]: runs docker-compose.yml, with and without faults; see docs/docker.md.
test-compose: $(if $(filter yes,$(PREBUILT)),build-all,build) .venv/test.installed
	PREBUILT='$(PREBUILT)' $(BIN)/pytest tests/compose/test_*.py $(PYTEST)
