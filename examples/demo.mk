# `make demo` needs no server. With FENCEPOST_URL set, it runs on that backend.

LINTS += lint-demo
.PHONY: demo build-demo

# Builds the source $(1) into the program $(2). By rename, since the old one may be running.
link-c-program = $(CC) -std=c99 -Wall -Wextra -Wpedantic -Werror -Iinclude $(1) -o $(2).$$$$ \
	-L$(BUILD)/lib -Wl,-rpath,$(BUILD)/lib -lfencepost && mv $(2).$$$$ $(2)

build-demo: build-c build-python build-node
	@mkdir -p $(BUILD)/demo
	@$(call link-c-program,examples/demo/worker.c,$(BUILD)/demo/worker)

# Only the three libraries. Most of a build goes to the server backends, which only a URL can need.
DEMO_SCOPE := -p fencepost-ffi -p fencepost-python -p fencepost-node $(if $(FENCEPOST_URL),,--no-default-features)

demo:
	@$(MAKE) --no-print-directory build-demo CARGO_SCOPE="$(DEMO_SCOPE)" CARGO_TARGETS=--lib
	@PYTHONPATH=$(CURDIR)/bindings/python python3 examples/demo/demo.py $(BUILD)/demo/worker

lint-demo: build-demo $(VENV_READY)
	MYPYPATH=bindings/python $(PYTHON) -m mypy --strict --python-version 3.10 examples/demo
