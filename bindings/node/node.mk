TESTS += test-node
LINTS += lint-node

.PHONY: build-node

build-node: rust
	node bindings/node/scripts/build.js $(DEBUG_DIR)

test-node: build-node $(NODE_READY)
	node --no-warnings --test --test-timeout=300000 --test-reporter=spec --test-concurrency=4 bindings/node/test/*.test.mjs

lint-node: $(NODE_READY)
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc
