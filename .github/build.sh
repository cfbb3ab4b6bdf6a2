#!/usr/bin/env bash
# Usage: build.sh PLATFORM
# Builds this machine's wheel into dist/, runs the main job on it, and builds the Node addon.
set -euo pipefail
platform=$1

case $platform in
    linux-*)
        # In a manylinux or musllinux image, which has no Rust.
        rust=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' Cargo.toml)
        curl --proto '=https' -sSf https://sh.rustup.rs |
            sh -s -- -y --profile minimal --default-toolchain "$rust"
        export PATH=$HOME/.cargo/bin:/opt/python/cp311-cp311/bin:$PATH
        library=libfencepost_node.so
        ;;
    darwin-*) library=libfencepost_node.dylib ;;
    win32-*) library=fencepost_node.dll ;;
    *) echo "build.sh: unknown platform $platform" >&2; exit 2 ;;
esac
# On musl, Rust links statically by default, and so makes no shared library.
if [[ $platform == *-musl ]]; then export RUSTFLAGS="-C target-feature=-crt-static"; fi

python -m pip install "$(grep -o '^maturin==[0-9.]*' requirements-dev.txt)"
maturin build --release --locked --out dist
python -m pip install --no-index --find-links dist fencepost
python tests/install/programs/job.py | grep Busy

cargo build --release --locked --package fencepost-node
cp "target/release/$library" "bindings/node/fencepost.$platform.node"
