# make chaos [CHAOS_SECONDS=60] [CHAOS_BACKENDS="redis etcd-cluster"]

TESTS += test-chaos
CHAOS_SECONDS ?= 60
CHAOS_BACKENDS ?=

.PHONY: chaos

test-chaos: agents
	$(INTEROP_PYTHON) -m pytest -q -rs -n 2 tests/chaos

chaos: agents
	$(INTEROP_PYTHON) -m chaos --seconds $(CHAOS_SECONDS) $(CHAOS_BACKENDS)
