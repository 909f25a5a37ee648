.PHONY: dist dist-deb test-compose

# Leaves every artefact in dist/.
dist: dist-deb

dist-deb: build-all
	CARGO='$(CARGO)' scripts/package_deb.sh $(PG_MAJOR) build/pg$(PG_MAJOR)/pg_psi.so dist

# make test-compose [PREBUILT=yes]: runs docker-compose.yml, with and without faults; see docs/docker.md.
test-compose: $(if $(filter yes,$(PREBUILT)),build-all,build) .venv/test.installed
	PREBUILT='$(PREBUILT)' $(BIN)/pytest tests/compose/test_*.py $(PYTEST)
