FUZZ_SECONDS ?= 300
FUZZ_DIR := $(BUILD)/fuzz
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_FLAGS := -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
	-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
	-Cllvm-args=-sanitizer-coverage-trace-compares

# Naming the target keeps the coverage flags away from build scripts, which have no fuzzer to link.
.PHONY: fuzz
fuzz:
	mkdir -p $(FUZZ_DIR)/corpus
	split -l 1 --filter='tr -d "\n" > $$FILE' tests/parsers/seeds.txt $(FUZZ_DIR)/corpus/seed-
	cp Cargo.lock tests/parsers/fuzz/
	RUSTFLAGS="$(FUZZ_FLAGS)" $(CARGO) run --manifest-path tests/parsers/fuzz/Cargo.toml \
		--target $(FUZZ_HOST) --target-dir $(FUZZ_DIR)/target -- \
		-max_total_time=$(FUZZ_SECONDS) -max_len=512 -artifact_prefix=$(FUZZ_DIR)/ $(FUZZ_DIR)/corpus
