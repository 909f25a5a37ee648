.PHONY: dist dist-deb test-compose

# Leaves every artefact in dist/.
dist: dist-deb

dist-deb: build-all
	CARGO='$(CARGO)' scripts/package_deb.sh $(PG_MAJOR) build/pg$(PG_MAJOR)/pg_psi.so dist

# Runs docker-compose.yml and checks its join; see docs/docker.md.
test-compose:
	tests/compose/run.sh
