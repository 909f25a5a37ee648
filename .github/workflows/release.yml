# A tag such as v1.2.3 builds every package and drafts a release of them. A run by hand only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The .deb is for the system that builds it: Debian 12 and its PostgreSQL 15.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: scripts/ensure_packages.sh python3-venv
      - run: rustup component add rustfmt
      - run: make dist-deb dist-wheel dist-duckdb
      - uses: ./.github/actions/check-wheel
      - name: Install the .deb and load it
        run: |
          apt-get install --yes ./dist/*.deb
          service postgresql start
          runuser -u postgres -- psql -v ON_ERROR_STOP=1 -c 'CREATE EXTENSION pg_psi' -c 'SELECT * FROM psi.identity()'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal
      - run: rustup default 1.95
      - run: make dist-wheel dist-duckdb
      - uses: ./.github/actions/check-wheel
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  browser:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: scripts/ensure_packages.sh python3-venv
      - run: make dist-browser
      - name: Check that both files are there
        run: ls dist/psi.html dist/psi-querier-*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: browser
          path: |
            dist/psi.html
            dist/psi-querier-*.tgz

  release:
    if: github.ref_type == 'tag'
    needs: [linux, macos, browser]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag names the packages' version
        run: ls dist/duckdb_psi-"${GITHUB_REF_NAME#v}"-*.whl
      - name: Draft the release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- * ../SHA256SUMS
