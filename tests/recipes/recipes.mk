# The recipes in examples/recipes, and the code of docs/plugins.md.

RECIPES_PREFIX := $(BUILD)/recipes
RECIPES_FLAGS ?= -n 3 --dist loadfile

TESTS += test-recipes
LINTS += lint-recipes

# This is the second half of `make install`, whose own build would compile the crates again.
test-recipes: build-python build-node $(VENV_READY) $(NODE_READY)
	ffi/package/install.sh $(DEBUG_DIR) $(RECIPES_PREFIX)
	RECIPES_PREFIX=$(RECIPES_PREFIX) PYTHONPATH=$(CURDIR)/bindings/python \
		$(PYTHON) -m pytest -q -rs $(RECIPES_FLAGS) tests/recipes

lint-recipes: $(VENV_READY)
	MYPYPATH=bindings/python $(PYTHON) -m mypy --strict --python-version 3.10 examples/recipes/python
