PYTHON ?= python3
VENV ?= build/venv
BIN := $(abspath $(VENV))/bin
EXTENSION := build/release/lakeledger.duckdb_extension
# Named after its inputs' contents, so that several checkouts can share one VENV.
INSTALLED := $(VENV)/installed-$(firstword $(shell cat test/requirements.txt scripts/install_duckdb.py | cksum))
DUCKDB := $(BIN)/duckdb -unsigned -cmd "SET extension_directory = '$(abspath $(VENV))/duckdb/extensions'; \
	SET autoinstall_known_extensions = false; LOAD ducklake; LOAD '$(abspath $(EXTENSION))';"

.PHONY: release setup test lint demo shell bench clean

release:
	cargo build --release --locked
	$(PYTHON) scripts/append_footer.py $(EXTENSION)

setup: $(INSTALLED)

$(INSTALLED):
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -r test/requirements.txt
	$(BIN)/python scripts/install_duckdb.py
	touch $@

test: release setup lint
	cargo test --release --locked
	$(BIN)/pytest $(ARGS)

lint: setup
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

demo: release setup
	@rm -rf build/demo && mkdir -p build/demo
	@cd build/demo && $(DUCKDB) -bail -c ".read '$(CURDIR)/scripts/demo.sql'" -c ".read '$(CURDIR)/scripts/demo_diff.sql'"

shell: release setup
	@$(DUCKDB)

bench: release setup
	@set -e; for bench in test/bench/bench_*.py; do echo "== $$bench"; PYTHONPATH=test/python $(BIN)/python $$bench; done

clean:
	rm -rf build target
