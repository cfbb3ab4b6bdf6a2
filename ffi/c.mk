# C and C++: the libraries, the header, their tests, and `make install`.

TESTS += test-c
LINTS += lint-c
.PHONY: build-c header install

build-c: rust
	@test $(BUILD)/lib/libfencepost.a -nt $(DEBUG_DIR)/libfencepost_ffi.so \
		|| ffi/package/libraries.sh $(DEBUG_DIR) $(BUILD)/lib

header: rust
	$(DEBUG_DIR)/examples/fencepost-header ffi >$(BUILD)/fencepost.h
	cp $(BUILD)/fencepost.h include/fencepost.h
