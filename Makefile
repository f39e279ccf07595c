# `make demo`, `make test` and `make bench` each set up what they need in .venv.
PYTHON ?= python3
BIN := .venv/bin
S3_SERVER := .venv/seaweedfs/bin/weed
DEMO_DIR := build/demo
BUILDERS := $(notdir $(patsubst %/,%,$(filter-out %/__pycache__/ %/objects/,$(wildcard dummy_data/*/))))

# Without cached bytecode, TensorFlow takes three times as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: .venv/installed
	@rm -rf $(DEMO_DIR)
	@set -e; for builder in $(BUILDERS); do \
	  $(BIN)/tfds-ingest build $$builder dummy_data/$$builder --data-dir $(DEMO_DIR); \
	done
	@$(BIN)/tfds-ingest build image_folder dummy_data/objects --name objects --data-dir $(DEMO_DIR)
	@$(BIN)/python examples/show_batches.py $(DEMO_DIR)

test: .venv/installed-dev $(S3_SERVER)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench $(S3_SERVER)
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: setup.py
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# The tests of buckets start a real S3 server. A `weed` that is on the path already will do.
$(S3_SERVER): | .venv/installed
	command -v weed || micromamba create --quiet --yes --prefix $(CURDIR)/.venv/seaweedfs \
	  --override-channels --channel conda-forge 'seaweedfs>=4.18'
