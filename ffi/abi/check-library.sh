#!/bin/sh
# Usage: check-library.sh DIR
# Checks what the libraries in DIR export, and how the shared one is linked.
set -eu
frozen=$(dirname "$0")/exports.txt
export LC_ALL=C

compare() {
    sort | diff -u "$frozen" - || {
        echo "$1 differs from $frozen. Never remove a line; add one for each new function."
        exit 1
    }
}

nm --dynamic --defined-only --format=just-symbols "$1/libfencepost.so" | compare libfencepost.so
nm --extern-only --defined-only --format=just-symbols "$1/libfencepost.a" | compare libfencepost.a
for wanted in 'soname: \[libfencepost.so.1\]' NODELETE; do
    readelf --dynamic "$1/libfencepost.so" | grep -q "$wanted" || {
        echo "libfencepost.so lacks $wanted"
        exit 1
    }
done
