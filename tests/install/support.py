"""The build settings, and a way to run commands under them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).parent / "programs"
TOOLS = Path(sys.executable).parent
LICENCES = {"LICENSE", "LICENSE-APACHE", "LICENSE-MIT"}

PROFILE = os.environ.get("INSTALL_PROFILE") or "release"
FEATURES = os.environ.get("INSTALL_FEATURES", "")
if FEATURES not in ("", "--no-default-features"):
    raise pytest.UsageError("INSTALL_FEATURES must be empty or --no-default-features")
HAS_SERVERS = not FEATURES
# The tests clean parts of it, so it must not be the checkout's own.
if Path(os.environ.get("CARGO_TARGET_DIR", "")).resolve() == REPOSITORY / "target":
    raise pytest.UsageError("these tests need their own CARGO_TARGET_DIR: run make test-install")

# What would let a route lean on the checkout, or on the settings of whoever runs the tests.
HIDDEN = ("FENCEPOST_", "MATURIN_", "MAKE", "MFLAGS", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH")


def environment(**extra):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(HIDDEN)}
    return kept | {name: str(value) for name, value in extra.items()}


def run(*command, cwd, env=None, status=0):
    """Returns what the command printed."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=cwd, env=env or environment(), capture_output=True, text=True, timeout=3600
    )
    assert done.returncode == status, f"{' '.join(words)}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def tracked(checkout, *paths):
    return set(run("git", "ls-files", *paths, cwd=checkout).splitlines())
