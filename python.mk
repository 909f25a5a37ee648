# An included rule must not become what a bare `make` builds.
.DEFAULT_GOAL := build
.PHONY: dist dist-wheel dist-duckdb dist-wheel-x86_64 dist-wheel-aarch64

MACHINE := $(shell uname -m)
OLDEST_GLIBC := 2.28
WITH_DIST_TOOLS := PATH="$(abspath build/venv-dist/bin):$$PATH"
PIP_WHEEL := -m pip wheel --quiet --disable-pip-version-check --no-deps

dist: dist-wheel dist-duckdb

# dist-wheel leaves dist/duckdb_psi-*.whl, for this processor and any Python 3.
ifeq ($(shell uname -s),Darwin)
# The release that the wheel's tag promises.
export MACOSX_DEPLOYMENT_TARGET := 11.0
PORTABLE_EXTENSION := $(EXTENSION)
DIST_SYSTEM := macos

dist-wheel: build | .venv/pyvenv.cfg
	PSI_EXTENSION=$(EXTENSION) $(BIN)/python $(PIP_WHEEL) --wheel-dir=dist .
else
PORTABLE_EXTENSION := build/manylinux-$(MACHINE)/psi.duckdb_extension
DIST_SYSTEM := linux

dist-wheel: dist-wheel-$(MACHINE)
endif

# Either runs on Linux on either processor. auditwheel finds the true tag, and the last line checks it.
dist-wheel-x86_64 dist-wheel-aarch64: dist-wheel-%: build/venv-dist/installed
	rm -rf build/manylinux-$* dist/duckdb_psi-*linux*_$*.whl
	$(WITH_DIST_TOOLS) scripts/package_manylinux.sh $* $(OLDEST_GLIBC) build/manylinux-$*/psi.duckdb_extension
	PSI_EXTENSION=build/manylinux-$*/psi.duckdb_extension PSI_MACHINE=$* \
		build/venv-dist/bin/python $(PIP_WHEEL) --wheel-dir=build/manylinux-$* .
	$(WITH_DIST_TOOLS) auditwheel repair --plat=auto --only-plat --wheel-dir=dist build/manylinux-$*/*.whl
	ls dist/duckdb_psi-*manylinux_$(subst .,_,$(OLDEST_GLIBC))_$*.whl

# Leaves dist/psi-duckdb-*.tar.gz: the wheel's extension, for DuckDB's other clients.
dist-duckdb: dist-wheel
	mkdir -p build/psi-duckdb
	cp $(PORTABLE_EXTENSION) LICENSE build/psi-duckdb
	$(PYTHON) scripts/package_notices.py duckdb_psi > build/psi-duckdb/NOTICES.txt
	tar -czf dist/psi-duckdb-$(DIST_SYSTEM)-$(MACHINE).tar.gz -C build psi-duckdb
