# What crosses languages and processes. `make soak` runs the long forms of two of these tests.

TESTS += test-interop
SOAK_CYCLES ?= 1000000
SOAK_URL ?= local:
SOAK_RUNS ?= 500
INTEROP_PYTHON := PYTHONPATH=$(CURDIR)/bindings/python:$(CURDIR)/tests $(PYTHON)

.PHONY: agents soak

agents: build-c build-python build-node $(VENV_READY)
	@mkdir -p $(BUILD)/interop
	$(call link-c-program,tests/interop/agents/agent.c,$(BUILD)/interop/agent)

test-interop: agents build-demo
	$(INTEROP_PYTHON) -m pytest -q -rs -n 4 --dist loadgroup tests/interop

soak: agents
	$(INTEROP_PYTHON) -m pytest -q -rP -n 5 --dist loadgroup tests/interop/test_leaks.py \
		tests/interop/test_under_load.py \
		--cycles $(SOAK_CYCLES) --cycles-url '$(SOAK_URL)' --runs $(SOAK_RUNS)
