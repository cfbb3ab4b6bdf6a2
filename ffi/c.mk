# C and C++: the libraries, the header, their tests, and `make install`.

TESTS += test-c
LINTS += lint-c
.PHONY: build-c header install

PREFIX ?= /usr/local
# For a quick trial: make install INSTALL_PROFILE=dev INSTALL_FEATURES=--no-default-features
INSTALL_PROFILE ?= release
INSTALL_FEATURES ?=

install: export FENCEPOST_PREFIX = $(PREFIX)
install: export FENCEPOST_DESTDIR = $(DESTDIR)
install:
	$(CARGO) build --locked --profile $(INSTALL_PROFILE) $(INSTALL_FEATURES) -p fencepost-ffi -p fencepost-cli
	ffi/package/install.sh "$$CARGO_TARGET_DIR/$(patsubst dev,debug,$(INSTALL_PROFILE))" \
		"$$FENCEPOST_PREFIX" "$$FENCEPOST_DESTDIR"

build-c: rust
	@cmp -s $(DEBUG_DIR)/libfencepost_ffi.so $(BUILD)/lib/libfencepost.so.1 \
		|| ffi/package/libraries.sh $(DEBUG_DIR) $(BUILD)/lib

$(BUILD)/c/fencepost.h: rust
	@mkdir -p $(@D)
	$(DEBUG_DIR)/examples/fencepost-header ffi >$@

header: $(BUILD)/c/fencepost.h
	cp $< include/fencepost.h

test-c: build-c
	$(MAKE) --no-print-directory -j2 -f ffi/tests/Makefile BUILD=$(BUILD) test

lint-c: $(BUILD)/c/fencepost.h
	@diff -u include/fencepost.h $< || { echo "include/fencepost.h is stale: run make header"; exit 1; }
	$(MAKE) --no-print-directory -j2 -f ffi/tests/Makefile BUILD=$(BUILD) lint
