name: Check the wheel
description: Installs the wheel of dist/ in a new environment, and runs a join with its extension.

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        python3 -m venv build/venv-wheel
        . build/venv-wheel/bin/activate
        pip install dist/duckdb_psi-*.whl
        extension=$(python -c 'import duckdb_psi; print(duckdb_psi.extension_path())')
        python scripts/package_check.py "$extension"
