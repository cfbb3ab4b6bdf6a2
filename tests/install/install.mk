# Installs the last commit by every route that the manual gives. It builds several times over, so
# `make test` leaves it out. For a quick trial:
#   make test-install INSTALL_PROFILE=dev INSTALL_FEATURES=--no-default-features

# Not the checkout's own, since cargo would take a copy's build for the checkout's.
INSTALL_TARGET_DIR ?= $(BUILD)/install-target
INSTALL_PYTEST_FLAGS ?=

.PHONY: test-install
test-install: $(VENV_READY)
	CARGO_TARGET_DIR="$(abspath $(INSTALL_TARGET_DIR))" \
		INSTALL_PROFILE="$(INSTALL_PROFILE)" INSTALL_FEATURES="$(INSTALL_FEATURES)" \
		$(PYTHON) -m pytest -v $(INSTALL_PYTEST_FLAGS) tests/install
