PYTHON ?= python3
VENV ?= build/venv
BIN := $(abspath $(VENV))/bin
EXTENSION := build/release/lakeledger.duckdb_extension
# Where DuckDB's community build looks for the file.
UPLOADED := build/release/extension/lakeledger
DIST ?= dist
# Named after its inputs' contents, so that several checkouts can share one VENV.
INSTALLED := $(VENV)/installed-$(firstword $(shell cat test/*requirements.txt scripts/install_duckdb.py | cksum))
DUCKDB := $(BIN)/duckdb -unsigned -cmd "SET extension_directory = '$(abspath $(VENV))/duckdb/extensions'; \
	SET autoinstall_known_extensions = false; LOAD ducklake; LOAD '$(abspath $(EXTENSION))';"

.PHONY: release bridge setup test test-all test-cli lint lint-workflows demo shell bench histories clean

release:
	cargo build --release --locked
	$(PYTHON) scripts/append_footer.py $(EXTENSION)
	mkdir -p $(UPLOADED) && ln -f $(EXTENSION) $(UPLOADED)/

# Lends a DuckDB CLI's database to the tests.
bridge:
	cargo build --release --locked --example bridge
	$(PYTHON) scripts/append_footer.py build/bridge.duckdb_extension

# Only tests and lints use Node.js. Without it they are skipped, except in CI.
NODE_MODULES := $(if $(or $(shell command -v npm),$(filter true,$(CI))),node_modules/.package-lock.json)

setup: $(INSTALLED) $(NODE_MODULES)

node_modules/.package-lock.json: package-lock.json
	npm ci --silent --no-audit --no-fund

$(INSTALLED):
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -r test/requirements.txt
	$(BIN)/python scripts/install_duckdb.py
	touch $@

PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4

# A file's tests stay in one process, as they share lakes that are slow to make.
# Optimising the crate again for its few unit tests would take minutes.
test test-all: release bridge setup lint
	cargo test --release --locked --lib --config profile.release.package.lakeledger.opt-level=0
	$(PYTEST) --dist=loadfile $(if $(filter test,$@),--quick) $(ARGS)

ON_CLI := $(if $(CLI),--cli='$(CLI)') $(if $(CATALOG),--catalog='$(CATALOG)')

test-cli: release bridge setup
	$(if $(CLI),,$(error Name the DuckDB to test: make test-cli CLI=/path/to/duckdb))
	$(PYTEST) $(ON_CLI) $(ARGS)

# Without actionlint, or micromamba to install it, the workflows are not checked, except in CI.
OWN_ACTIONLINT := build/actionlint/bin/actionlint
ACTIONLINT := $(or $(shell command -v actionlint),$(if $(shell command -v micromamba)$(filter true,$(CI)),$(OWN_ACTIONLINT)))

$(OWN_ACTIONLINT):
	micromamba create -y -q -p '$(CURDIR)/build/actionlint' --override-channels -c conda-forge actionlint=1.7.12

lint-workflows: $(ACTIONLINT)
ifneq ($(ACTIONLINT),)
	$(ACTIONLINT) .github/workflows/*.yml
else
	@echo "Skipped the workflows' lint: neither actionlint nor micromamba is installed."
endif

lint: setup lint-workflows
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
ifdef NODE_MODULES
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc
else
	@echo "Skipped the viewer's lint and type check: Node.js is not installed."
endif

demo: release setup
	@rm -rf build/demo && mkdir -p build/demo
	@cd build/demo && $(DUCKDB) -bail -c ".mode trash" -c ".read '$(CURDIR)/scripts/demo.sql'" -c ".mode duckbox" \
		-c ".read '$(CURDIR)/scripts/demo_diff.sql'" -c ".read '$(CURDIR)/scripts/demo_page.sql'" \
		-c ".read '$(CURDIR)/scripts/demo_seal.sql'"
	@echo "Open build/demo/subjects.html in a browser to explore these changes."

shell: release setup
	@$(DUCKDB)

bench: release setup
	$(BIN)/pip install --quiet --disable-pip-version-check -r test/bench/requirements.txt
	@set -e; for bench in test/bench/bench_*.py; do echo "== $$bench"; PYTHONPATH=test/python $(BIN)/python $$bench; done

histories: release setup $(if $(CLI),bridge)
	PYTHONPATH=test/python $(BIN)/python -m histories $(ON_CLI) $(ARGS)

clean:
	rm -rf build dist target

.PHONY: package reference

reference: release setup
	$(BIN)/python scripts/write_reference.py docs/reference.md

package: release setup
	rm -rf '$(DIST)/repository' '$(DIST)'/lakeledger-*.whl
	$(BIN)/python scripts/write_repository.py $(EXTENSION) '$(DIST)/repository'
	$(BIN)/hatchling build --target wheel --directory '$(DIST)'

# What DuckDB's community build calls, besides `release`. One binary serves every supported DuckDB, and nothing is
# built from DuckDB's source, so there is nothing to configure.
.PHONY: configure_ci set_duckdb_repository set_duckdb_version set_duckdb_tag test_release

configure_ci set_duckdb_repository set_duckdb_version set_duckdb_tag: ;

# It builds for Intel Macs on Arm ones.
ifeq ($(DUCKDB_PLATFORM),osx_amd64)
export CARGO_BUILD_TARGET := x86_64-apple-darwin
endif

# On Linux it calls this twice, and a venv made inside its container would be useless outside.
ifeq ($(LINUX_CI_IN_DOCKER),1)
test_release:
	@echo "The tests run outside the container."
else
test_release: setup
	$(BIN)/pytest test/python/test_sql.py -k 'not postgres' $(ARGS)
endif

.PHONY: test-r fuzz

# Checks labelled files against real R, which it installs from conda-forge unless RSCRIPT names one.
RSCRIPT ?= build/r/bin/Rscript

build/r/bin/Rscript:
	micromamba create -y -q -p '$(CURDIR)/build/r' --override-channels -c conda-forge r-base r-arrow r-haven

test-r: release setup $(RSCRIPT)
	RSCRIPT='$(abspath $(RSCRIPT))' $(BIN)/pytest test/r/check_with_r.py

# Runs each target of fuzz/ under libFuzzer. Naming the platform keeps the coverage flags off build scripts.
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/fuzz_targets/*.rs)))
FUZZ_PLATFORM = $(shell rustc --print host-tuple)
FUZZ_FLAGS = --cfg fuzzing -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)

fuzz:
	RUSTFLAGS='$(FUZZ_FLAGS)' cargo build --release --manifest-path fuzz/Cargo.toml --target-dir build/fuzz \
		--target $(FUZZ_PLATFORM) $(addprefix --bin ,$(FUZZ_TARGETS))
	for target in $(FUZZ_TARGETS); do \
		mkdir -p build/fuzz/corpus/$$target && \
		build/fuzz/$(FUZZ_PLATFORM)/release/$$target -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
			-artifact_prefix=build/fuzz/$$target- build/fuzz/corpus/$$target fuzz/seeds/$$target || exit 1; \
	done
