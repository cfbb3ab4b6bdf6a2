# `make bench` runs every row, and `make bench ROWS="check redis-node"` some. See docs/benchmarks.md.

ROWS ?=
BENCH := $(BUILD)/bench
BENCH_PACKAGES := -p fencepost-python -p fencepost-node -p fencepost-ffi -p fencepost-cli -p fencepost-bench
BENCH_CFLAGS := -std=c11 -O2 -Wall -Wextra -Wpedantic -Werror -pthread -Iinclude

LINTS += lint-bench
.PHONY: bench build-bench

bench: build-bench
	$(BENCH)/venv/bin/python tests/bench $(ROWS)

# The packages are laid out afresh under build/, so the debug libraries of the tests stay in place.
build-bench: $(BENCH)/venv/.ready $(BENCH)/node_modules/.ready
	$(CARGO) build --locked --release $(BENCH_PACKAGES)
	rm -rf $(BENCH)/release
	mkdir -p $(BENCH)/release/python/fencepost $(BENCH)/release/node/fencepost/bindings/node
	cp bindings/python/fencepost/*.py $(BENCH)/release/python/fencepost
	cp $(RELEASE_DIR)/libfencepost_python.so $(BENCH)/release/python/fencepost/_native.abi3.so
	$(BENCH)/venv/bin/python -m compileall -q $(BENCH)/release/python
	cp package.json $(BENCH)/release/node/fencepost
	cp -R bindings/node/lib bindings/node/scripts $(BENCH)/release/node/fencepost/bindings/node
	node $(BENCH)/release/node/fencepost/bindings/node/scripts/build.js $(RELEASE_DIR)
	cp $(RELEASE_DIR)/fencepost $(RELEASE_DIR)/fencepost-bench $(BENCH)/release
	cp $(RELEASE_DIR)/libfencepost_ffi.so $(BENCH)/release/libfencepost.so.1
	$(CC) $(BENCH_CFLAGS) tests/bench/c/bench.c $(BENCH)/release/libfencepost.so.1 \
		-Wl,-rpath,$(BENCH)/release -o $(BENCH)/release/bench-c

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
