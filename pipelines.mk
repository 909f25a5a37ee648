.PHONY: test-pipelines

# The dbt package and the recipes of docs/pipelines.md. The Python package is installed from the
# checkout, for its command.
test-pipelines: build-all build/venv-pipelines/installed build/venv-airflow/installed
	PSI_EXTENSION=$(EXTENSION) build/venv-pipelines/bin/python -m pip install --quiet \
		--disable-pip-version-check --no-deps --editable .
	build/venv-pipelines/bin/pytest --numprocesses=auto --maxprocesses=4 --timeout=600 \
		tests/pipelines/test_*.py $(PYTEST)
