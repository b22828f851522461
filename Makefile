PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo crawl test test-quick apps lint benchmark compile

# Crawl the bundled demo site.
demo: .venv/installed
	$(BIN)/crawlpipe demo

# make crawl URL=https://a.example/
crawl: .venv/installed
	$(BIN)/crawlpipe crawl '$(URL)' --out pages.jsonl

# Tests on a broker mostly wait, so two cores can serve three processes.
test: .venv/installed-dev compile
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# All that needs no broker.
test-quick: .venv/installed-dev compile
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not kafka'

# Real apps for the tests of rendering, which skip without them. It needs Node.js 20.19 or later.
apps:
	npm install --prefix tests/support/apps --no-package-lock --ignore-scripts --no-audit --no-fund --legacy-peer-deps --silent

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make benchmark PAGES=folder-of-real-pages
benchmark: .venv/installed compile
	$(INSTALL) --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks --pages '$(PAGES)'

# Under PYTHONDONTWRITEBYTECODE, each of the hundreds of commands that tests start would compile the source anew.
compile: | .venv/bin/pip
	@$(BIN)/python -m compileall -q pipeline

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "crawlpipe needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) --editable '.[text]'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
