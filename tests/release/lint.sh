#!/bin/sh
# Usage: lint.sh TOOLS
# Runs actionlint and cargo-deny, after installing into TOOLS whichever of them is missing.
set -eu
tools=$1
PATH=$tools/actionlint/bin:$tools/cargo-deny/bin:$PATH

has() { command -v "$1" >/dev/null; }

install_actionlint() {
    has go && GOBIN=$tools/actionlint/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
}

install_cargo_deny() {
    "${CARGO:-cargo}" install --locked --root "$tools/cargo-deny" cargo-deny@0.19.0
}

# Usage: check FALLBACK_INSTALLER VERSION TOOL ARGUMENTS...
check() {
    installer=$1 version=$2
    shift 2
    if ! has "$1" && has micromamba; then
        micromamba create -q -y -p "$tools/$1" --override-channels -c conda-forge "$1=$version" || true
    fi
    if has "$1" || "$installer"; then
        "$@"
    elif [ "${CI:-}" = true ]; then
        echo "lint-release: $1 could not be installed" >&2
        exit 1
    else
        echo "lint-release: SKIPPED $1, which could not be installed. Install it, or micromamba." >&2
    fi
}

check install_actionlint 1.7.12 actionlint
check install_cargo_deny 0.19.0 cargo-deny --locked check licenses bans sources
