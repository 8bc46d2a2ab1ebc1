PYTHON ?= python3
BIN := .venv/bin
MIRADOR := mirador@4.0.0
# The tests validate manifests with it. Its pin of Pillow lacks security fixes, and is left out.
VALIDATOR := iiif-prezi3>=3.1,<4
# Outside the checkout, since under root the servers run as another user, who must reach it.
SERVICES ?= /var/tmp/limner-test-services-$(shell id -u)

.PHONY: demo test test-fast services test-services lint schemas install viewer

demo: .venv/.demo
	$(BIN)/limner demo $(if $(SOURCE),"$(SOURCE)")

test: .venv/.dev
	$(BIN)/pytest -m "not services"

test-fast: .venv/.dev
	OMP_WAIT_POLICY=PASSIVE OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto \
		-m "not (services or models or slow or gpu)"

services:
	.ci/install-services $(SERVICES)
	$(MAKE) tests/viewers/node_modules

test-services: .venv/.dev services
	PATH="$$PATH:$(SERVICES)/bin:/usr/sbin" $(BIN)/pytest -m services $(ONLY)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: .venv/.dev
	$(BIN)/python schemas/generate.py
	$(BIN)/python docs/generate.py

install: .venv/.demo

# Mirador, where the setting `viewer` looks for it by default. This alone needs npm.
viewer: .venv/.demo
	npm pack --silent --pack-destination .venv $(MIRADOR)
	mkdir -p .venv/share/limner
	tar -xzf .venv/mirador-*.tgz -C .venv/share/limner --strip-components 2 package/dist/mirador.min.js
	rm .venv/mirador-*.tgz

.venv/.demo .venv/.dev: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".$(if $(findstring dev,$@),[dev])"
	$(if $(findstring dev,$@),$(BIN)/pip install --no-deps "$(VALIDATOR)")
	touch $@

tests/viewers/node_modules: tests/viewers/package.json
	cd tests/viewers && npm install --no-package-lock --no-audit --no-fund --ignore-scripts --legacy-peer-deps
	cd tests/viewers && npm run --silent bundle
	touch $@
