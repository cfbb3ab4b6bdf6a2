#!/bin/sh
# Usage: libraries.sh FROM TO
# Turns what cargo built in FROM into libfencepost.so.1, its link and libfencepost.a in TO.
set -eu
from=$1
to=$2

mkdir -p "$to"
work=$(mktemp -d "$to/.new.XXXXXX")
trap 'rm -rf "$work"' EXIT

# Cargo's archive exports all of Rust's runtime and of SQLite, which would clash with a program's
# own. So it becomes one object, in which only the shared library's exports are global.
"${NM:-nm}" --dynamic --defined-only --portability "$from/libfencepost_ffi.so" >"$work/symbols"
grep -o '^fencepost_[a-z0-9_]*' "$work/symbols" >"$work/exports"
sed 's/^/--undefined=/' "$work/exports" >"$work/roots"
"${LD:-ld}" --relocatable --gc-sections --force-group-allocation "@$work/roots" \
    -o "$work/fencepost.o" "$from/libfencepost_ffi.a"
"${OBJCOPY:-objcopy}" --keep-global-symbols="$work/exports" --strip-debug \
    --remove-section=.llvmbc --remove-section=.llvmcmd "$work/fencepost.o"
"${AR:-ar}" rcsD "$work/libfencepost.a" "$work/fencepost.o"
chmod 644 "$work/libfencepost.a"

install -m 755 "$from/libfencepost_ffi.so" "$work/libfencepost.so.1"
ln -s libfencepost.so.1 "$work/libfencepost.so"

# Renamed into place, so that a running process keeps the library that it has.
mv -f "$work/libfencepost.a" "$work/libfencepost.so" "$work/libfencepost.so.1" "$to"
