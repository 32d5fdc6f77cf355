ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
ENV := $(BIN)/.installed
# The recipes, the tools and the tests belong to the checkout, not to the installed package.
RUN := PYTHONPATH=corpus:tools $(BIN)/python

.PHONY: score test lint site serve browser-test install-test derived release-check corpus crosscheck results
.PHONY: writer-mutants torch-release
.PHONY: large-files mutants differential coverage fuzz bench trials
.PHONY: lint-workflows slow-test wine-test examples-test

score: $(ENV)
	$(BIN)/pytest conformance '--impl=$(or $(IMPL),reference)'

$(ENV): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

test: $(ENV)
	$(BIN)/pytest -n 2 --dist worksteal -m 'not slow'

lint: $(ENV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lint-workflows: $(ENV)
	$(RUN) -m lint_workflows

slow-test: $(ENV)
	$(BIN)/pytest -n 2 --dist worksteal -m slow

wine-test: $(ENV)
	$(RUN) -m wine $(TESTS)

build/npm/.installed: tools/website/package.json
	mkdir -p $(@D) && cp $< $(@D)
	npm install --prefix $(@D) --silent --ignore-scripts --no-audit --no-package-lock
	touch $@

# The Python and the platform are those of the Pyodide in package.json.
build/wheels/.fetched: tools/website/wheels.txt | $(ENV)
	rm -rf $(@D)
	$(BIN)/python -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
		--python-version 3.14 --platform pyemscripten_2026_0_wasm32 --dest $(@D) --requirement $<
	touch $@

site: $(ENV) build/npm/.installed build/wheels/.fetched
	$(RUN) -m website.build

serve: site
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory build/site $(or $(PORT),8000)

browser-test: site
	$(BIN)/pytest tests/tools/site_in_chromium.py tests/tools/opener_in_chromium.py

install-test: $(ENV)
	$(BIN)/pytest tests/installation.py

examples-test: $(ENV)
	$(BIN)/pytest tests/conformance/native_examples.py

derived: $(ENV)
	$(RUN) -m derived $(ONLY)

release-check: $(ENV)
	$(RUN) -m derived --check

corpus: $(ENV)
	$(RUN) -m recipes $(RECIPES)
	$(RUN) -m derived torch-records quick

crosscheck: $(ENV)
	$(RUN) -m specification.crosscheck
	$(RUN) -m recipes.crosscheck

torch-release: $(ENV)
	$(RUN) -m torch_release $(V)

results: $(ENV)
	$(BIN)/python -m ptformat_conformance.results $(LOADERS)

large-files: $(ENV)
	$(BIN)/pytest tests/reference/large_files.py

mutants: $(ENV)
	missed=0; \
	$(RUN) -m mutants reference --fuzz 40 $(if $(SEED),--seed $(SEED)) || missed=1; \
	$(RUN) -m mutants go $(if $(SEED),--seed $(SEED)) || missed=1; \
	exit $$missed

writer-mutants: $(ENV)
	$(RUN) -m writer_mutants
	$(RUN) -m writer_mutants.mechanical

differential: $(ENV)
	$(RUN) -m differential --seed $(or $(SEED),1) --files $(or $(FILES),200000) $(if $(V),--torch $(V))

coverage: $(ENV)
	$(RUN) -m corpus_coverage

fuzz: $(ENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check atheris
	$(RUN) -m fuzz_parsers -max_total_time=$(or $(FUZZ_SECONDS),1800)

bench: site
	$(RUN) -m benchmarks.speed
	$(RUN) -m benchmarks.converting
	$(RUN) -m benchmarks.scoring
	$(RUN) -m benchmarks.browser

trials: $(ENV)
	$(RUN) -m trials.generator reference
	$(RUN) -m trials.generator torch
	$(RUN) -m trials.ecosystem
	$(RUN) -m trials.explanations --torch=2.14 --torch=2.15 --torch=2.16
	$(RUN) -m trials.old_files
	$(RUN) -m trials.forecast
	$(RUN) -m trials.reduced_files
	$(RUN) -m trials.conversions
