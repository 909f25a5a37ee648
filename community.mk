# The targets that the CI of DuckDB's community repository calls. On Linux it builds in a container, and calls
# configure_ci and the tests both there (LINUX_CI_IN_DOCKER=1) and outside.
.PHONY: set_duckdb_version set_duckdb_tag set_duckdb_repository configure_ci release debug test_release test_debug

# The DuckDB to test with is the one that the CI names: a tag such as v1.5.6, or a branch.
COMMUNITY_RELEASE := $(shell echo '$(DUCKDB_GIT_VERSION)' | sed -n 's/^v\([0-9.]*\)$$/\1/p')
COMMUNITY_DUCKDB := $(if $(COMMUNITY_RELEASE),duckdb==$(COMMUNITY_RELEASE),$(if $(DUCKDB_GIT_VERSION),--pre) duckdb)
COMMUNITY_VENV := build/venv-community-$(or $(COMMUNITY_RELEASE),latest)

# These choose the DuckDB source to compile against. The stable C API needs none.
set_duckdb_version set_duckdb_tag set_duckdb_repository:
	@echo "$@: this extension is built without DuckDB's source."

# There is one profile, so `debug` differs from `release` only in its folder.
release debug:
ifeq ($(LINUX_CI_IN_DOCKER),1)
	# OpenSSL's build needs this module, which the container's Perl may lack.
	perl -MTime::Piece -e 1 || yum install -y perl-Time-Piece
endif
	$(CARGO) build --release --locked
	$(PYTHON) scripts/package_extension.py $(LIBRARY) build/$@/extension/psi/psi.duckdb_extension

ifeq ($(LINUX_CI_IN_DOCKER),1)
configure_ci test_release test_debug:
	@echo "$@: this step is done outside the container."
else
configure_ci: $(COMMUNITY_VENV)/installed

test_release test_debug: test_%: $(COMMUNITY_VENV)/installed
	$(COMMUNITY_VENV)/bin/python scripts/package_check.py build/$*/extension/psi/psi.duckdb_extension
endif

$(COMMUNITY_VENV)/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(COMMUNITY_DUCKDB)
	@touch $@
