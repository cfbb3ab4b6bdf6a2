# Everything that a target installs goes into build/ and node_modules/, inside the checkout.

BUILD := $(CURDIR)/build
CARGO ?= cargo
CARGO_TARGET_DIR ?= $(CURDIR)/target
export CARGO_TARGET_DIR
DEBUG_DIR := $(CARGO_TARGET_DIR)/debug
RELEASE_DIR := $(CARGO_TARGET_DIR)/release

# One selection for every build, so that cargo compiles each dependency once. To work on one part,
# narrow it: make test-python CARGO_SCOPE="-p fencepost-python --no-default-features"
CARGO_SCOPE ?= --workspace
CARGO_TARGETS ?= --all-targets

VENV := $(BUILD)/venv
VENV_READY := $(VENV)/.ready
PYTHON := $(VENV)/bin/python
NODE_READY := node_modules/.ready

# Each part adds its own test-NAME and lint-NAME targets to these.
TESTS := test-rust
LINTS := lint-rust lint-features lint-rustdoc lint-ruff

.DEFAULT_GOAL := demo
.NOTPARALLEL:
include $(wildcard ffi/*.mk bindings/*/*.mk tests/*/*.mk examples/*.mk)

.PHONY: test lint rust $(TESTS) $(LINTS)

test: $(TESTS)

lint: $(LINTS)

rust:
	$(CARGO) build $(CARGO_SCOPE) $(CARGO_TARGETS)

test-rust: rust
	$(CARGO) test $(CARGO_SCOPE) --no-fail-fast

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy $(CARGO_SCOPE) --all-targets -- -D warnings

FEATURES = $(shell sed -n '/^\[features\]/,/^$$/s/^\([a-z0-9-]*\) = .*/\1/p' core/Cargo.toml)

# A program that takes kubernetes-unversioned picks the version of k8s-openapi itself.
lint-features:
	test -n "$(FEATURES)"
	@failed=; for feature in "" $(FEATURES:%-unversioned=%-unversioned,k8s-openapi/latest); do \
		$(CARGO) rustc --profile check -p fencepost --lib --features "$$feature" -- -D warnings \
			|| failed="$$failed '$$feature'"; \
	done; test -z "$$failed" || { echo "These features do not build alone:$$failed"; exit 1; }

lint-rustdoc:
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --no-deps -p fencepost --features servers

lint-ruff: $(VENV_READY)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check

$(VENV_READY): requirements-dev.txt
	test -x $(PYTHON) || python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet -r $<
	touch $@

$(NODE_READY): package.json package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@
