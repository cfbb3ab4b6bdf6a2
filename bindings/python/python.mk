# The Python package. After build-python it can be imported with PYTHONPATH=bindings/python.

PYTHON_DIR := bindings/python
PYTHON_NATIVE := $(PYTHON_DIR)/fencepost/_native.abi3.so
PYTHON_LIBRARY := $(DEBUG_DIR)/libfencepost_python.$(if $(filter Darwin,$(shell uname)),dylib,so)
PYTEST_FLAGS ?= -n 4

TESTS += test-python
LINTS += lint-python

.PHONY: build-python
# By rename, since writing over a loaded library crashes the processes that have it.
build-python: rust
	cp $(PYTHON_LIBRARY) $(PYTHON_NATIVE).$$$$ && mv $(PYTHON_NATIVE).$$$$ $(PYTHON_NATIVE)

test-python: build-python $(VENV_READY)
	PYTHONPATH=$(CURDIR)/$(PYTHON_DIR) $(PYTHON) -m pytest -q $(PYTEST_FLAGS) $(PYTHON_DIR)/tests

lint-python: build-python $(VENV_READY)
	cd $(PYTHON_DIR) && $(PYTHON) -m mypy --strict --python-version 3.10 fencepost examples
	cd $(PYTHON_DIR) && $(PYTHON) -m mypy.stubtest fencepost._native
