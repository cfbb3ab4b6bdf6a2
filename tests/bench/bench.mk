# `make bench` runs every row, and `make bench ROWS="check redis-node"` some. See docs/benchmarks.md.

ROWS ?=
# To try the rows in seconds: make bench BENCH_PROFILE=debug BENCH_SCALE=0.02
BENCH_PROFILE ?= release
BENCH_SCALE ?= 1
BENCH_RUNS ?= 1
BENCH := $(BUILD)/bench
BENCH_PACKAGES := -p fencepost-python -p fencepost-node -p fencepost-ffi -p fencepost-cli -p fencepost-bench
BENCH_BUILD_release := --release $(BENCH_PACKAGES)
BENCH_BUILD_debug := --workspace --lib --bins
BENCH_FROM := $(CARGO_TARGET_DIR)/$(BENCH_PROFILE)
BENCH_CFLAGS := -std=c11 -O2 -Wall -Wextra -Wpedantic -Werror -pthread -Iinclude

LINTS += lint-bench
.PHONY: bench build-bench

bench: build-bench
	BENCH_SCALE=$(BENCH_SCALE) BENCH_PROFILE=$(BENCH_PROFILE) BENCH_RUNS=$(BENCH_RUNS) \
		$(BENCH)/venv/bin/python tests/bench $(ROWS)

# The packages are laid out afresh under build/, so the debug libraries of the tests stay in place.
build-bench: $(BENCH)/venv/.ready $(BENCH)/node_modules/.ready
	$(CARGO) build --locked $(BENCH_BUILD_$(BENCH_PROFILE))
	rm -rf $(BENCH)/built
	mkdir -p $(BENCH)/built/python/fencepost $(BENCH)/built/node/fencepost/bindings/node
	cp bindings/python/fencepost/*.py $(BENCH)/built/python/fencepost
	cp $(BENCH_FROM)/libfencepost_python.so $(BENCH)/built/python/fencepost/_native.abi3.so
	$(BENCH)/venv/bin/python -m compileall -q $(BENCH)/built/python
	cp package.json $(BENCH)/built/node/fencepost
	cp -R bindings/node/lib bindings/node/scripts $(BENCH)/built/node/fencepost/bindings/node
	node $(BENCH)/built/node/fencepost/bindings/node/scripts/build.js $(BENCH_FROM)
	cp $(BENCH_FROM)/fencepost $(BENCH_FROM)/fencepost-bench $(BENCH)/built
	cp $(BENCH_FROM)/libfencepost_ffi.so $(BENCH)/built/libfencepost.so.1
	$(CC) $(BENCH_CFLAGS) tests/bench/c/bench.c $(BENCH)/built/libfencepost.so.1 \
		-Wl,-rpath,$(BENCH)/built -o $(BENCH)/built/bench-c

$(BENCH)/venv/.ready: tests/bench/requirements.txt
	test -x $(@D)/bin/python || python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r $<
	touch $@

$(BENCH)/node_modules/.ready: tests/bench/package.json
	mkdir -p $(BENCH)
	cp $< $(BENCH)
	npm install --prefix $(BENCH) --ignore-scripts --no-audit --no-fund --no-package-lock
	touch $@

# The other languages' linters find their files here by themselves.
lint-bench:
	$(CC) $(BENCH_CFLAGS) -fsyntax-only tests/bench/c/bench.c
