# The long run of the simulation, and the two checks that the tests can fail. See docs/testing.md.

SEEDS ?= 1000000
FIRST_SEED ?= 0
MUTANTS := $(BUILD)/mutants
MUTATED := lease/backoff lease/guard lease/lifecycle \
	machine/cursor machine/generate machine/tenure machine/timeline
# cargo-mutants builds each copy of the tree in a target folder of its own.
MUTATE := env -u CARGO_TARGET_DIR PATH="$(MUTANTS)/bin:$$PATH" $(CARGO) mutants --gitignore true \
	--output $(MUTANTS) --jobs 2 --timeout 30 --package fencepost $(MUTATED:%=--file core/src/%.rs)

.PHONY: simulate planted-bugs mutants

simulate:
	$(CARGO) run --release -p fencepost-simulation -- $(SEEDS) $(FIRST_SEED)

planted-bugs:
	python3 tests/simulation/plant.py

# The unit tests are quick and catch most. The slower tests then see only what is left.
mutants: $(MUTANTS)/bin/cargo-mutants
	-$(MUTATE) --cargo-arg=--lib
	$(MUTATE) --iterate --test-package fencepost,fencepost-simulation \
		--cargo-arg=--test=api --cargo-arg=--test=timing

$(MUTANTS)/bin/cargo-mutants:
	$(CARGO) install --debug --locked --root $(MUTANTS) cargo-mutants
