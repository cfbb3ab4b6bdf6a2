SEEDS ?= 1000000
FIRST_SEED ?= 0

.PHONY: simulate
simulate:
	$(CARGO) run --release -p fencepost-simulation -- $(SEEDS) $(FIRST_SEED)
