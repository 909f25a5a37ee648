# An included rule must not become what a bare `make` builds.
.DEFAULT_GOAL := build
.PHONY: dist dist-wheel

dist: dist-wheel

# Leaves dist/duckdb_psi-*.whl, for this platform and any Python 3.
dist-wheel: build | .venv/pyvenv.cfg
	PSI_EXTENSION=$(EXTENSION) $(BIN)/python -m pip wheel --quiet --disable-pip-version-check \
		--no-deps --wheel-dir=dist .
