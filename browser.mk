.PHONY: dist dist-browser browser-tools page-in-chromium test-browser lint-browser format-browser

BROWSER_PROGRAM := build/browser/querier.wasm
ZIG_FOLDER = $(shell build/venv-zig/bin/python -c 'import ziglang; print(ziglang.__path__[0])')
DENO_OPTIONS := --config browser/deno.json

dist: dist-browser

# Leaves dist/psi.html, and the JavaScript package as dist/psi-querier-*.tgz.
dist-browser: browser-tools build/venv-zig/installed
	PATH="$(ZIG_FOLDER):$$PATH" scripts/wasm/build.sh $(BROWSER_PROGRAM)
	$(PYTHON) scripts/package_browser.py $(BROWSER_PROGRAM) dist

browser-tools:
	@scripts/ensure_packages.sh esbuild node-typescript

page-in-chromium: dist-browser
	@scripts/ensure_packages.sh chromium chromium-driver fonts-dejavu-core

# Drives the page in Chromium and the package in Node, and leaves screenshots in build/screenshots.
test-browser: build-all page-in-chromium .venv/test.installed
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 tests/browser/test_*.py $(PYTEST)

lint: lint-browser

lint-browser: browser-tools .venv/test.installed
	tsc --project browser --noEmit
	$(BIN)/deno lint --quiet $(DENO_OPTIONS)
	$(BIN)/deno fmt --quiet --check $(DENO_OPTIONS)

format: format-browser

format-browser: .venv/test.installed
	$(BIN)/deno fmt --quiet $(DENO_OPTIONS)
