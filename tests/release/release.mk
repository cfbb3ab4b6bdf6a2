# The workflows, and the licences and sources of the dependencies.

LINTS += lint-release

lint-release:
	CARGO="$(CARGO)" tests/release/lint.sh "$(BUILD)/release-tools"
