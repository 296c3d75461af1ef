# Needs only Python 3.14+ and make. Everything else is fetched, into .venv or the user's cache.
PYTHON ?= python3
BIN := .venv/bin
GRAPHIQL := convotree/server/graphiql_page/vendor
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.venv/node/bin:$(PATH)

.PHONY: serve test test-lts lint format setup bench faults pins clean

serve: .venv/.runtime $(GRAPHIQL)
	$(BIN)/convotree serve $(ARGS)

test: setup lint
	$(BIN)/pytest $(ARGS)

# The same tests on Neo4j's long-term release.
test-lts: setup
	CONVOTREE_NEO4J_VERSION=5.26.31 $(BIN)/pytest $(ARGS)

lint: .venv/.dev node_modules/.package-lock.json
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports
	env npx tsc

format: .venv/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

setup: .venv/.dev .venv/.chromium $(GRAPHIQL)

# make bench ARGS="path/to/text.json --rows read"
bench: .venv/.runtime .venv/.node
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Kills servers and Neo4j under sixteen writers, for about ten minutes.
faults: .venv/.dev
	$(BIN)/python -m benchmarks.faults $(ARGS)

# Pins the latest releases that pyproject.toml allows. Needs uv.
COMPILE := uv pip compile pyproject.toml --quiet --universal --python-version $(shell cat .python-version) \
	--upgrade --generate-hashes --no-header --no-annotate
pins:
	$(COMPILE) --all-extras --output-file requirements/dev.txt
	$(COMPILE) --constraint requirements/dev.txt --output-file requirements/runtime.txt

clean:
	rm -rf .venv node_modules build $(GRAPHIQL)

$(BIN)/pip: .python-version
	rm -rf .venv
	$(PYTHON) scripts/create_venv.py .venv

# The pins are complete. Left to resolve, an older pip looks past them for a package with extras.
INSTALL := $(BIN)/pip install --no-deps

.venv/.runtime: requirements/runtime.txt pyproject.toml $(BIN)/pip
	$(INSTALL) --progress-bar off --require-hashes -r requirements/runtime.txt
	$(INSTALL) --quiet --editable .
	@touch $@

.venv/.dev: requirements/dev.txt client/pyproject.toml .venv/.runtime
	$(INSTALL) --quiet --require-hashes -r requirements/dev.txt
	$(INSTALL) --quiet --editable client
	@touch $@

.venv/.node: $(BIN)/pip | .venv/.runtime
	@npm --version >/dev/null 2>&1 && node -e 'process.exit(+(parseInt(process.versions.node) < 26))' \
		|| $(BIN)/python -m scripts.fetch_program 'nodejs 26.*' .venv/node
	@touch $@

# `env` makes sure that the PATH above is the one searched.
node_modules/.package-lock.json: package-lock.json | .venv/.node
	env npm ci

$(GRAPHIQL): node_modules/.package-lock.json scripts/bundle_graphiql.mjs $(dir $(GRAPHIQL))start.js
	env node scripts/bundle_graphiql.mjs
	@touch $@

.venv/.chromium: | .venv/.dev
	@$(BIN)/python -m tests.support.browser || $(BIN)/playwright install chromium \
		|| echo "No Chromium could be fetched, so the browser tests will be skipped."
	@touch $@
