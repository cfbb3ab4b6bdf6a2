"""Puts off importing the records, whose dataclasses take longer than the rest of the package."""

import atexit
import os
import sys

from ._typing import Any

NAMES: dict[str, object] = {}
"""The classes and functions that the native module calls. For any other it loads the records."""


def publish(namespace: dict[str, Any], public: tuple[str, ...]) -> None:
    """Call it at the end of a module whose classes the native module builds."""
    NAMES.update(namespace)
    # Tracebacks and pickles name the public module, so the private ones are free to move.
    for name in public:
        namespace[name].__module__ = "fencepost"


def load_records() -> None:
    from . import _records  # noqa: F401


@atexit.register
def _load_while_imports_work() -> None:
    """A `__del__` may still call us when the interpreter can no longer import anything."""
    # Making a dataclass would make Python forget that it is to end by SIGINT.
    if getattr(sys, "last_type", None) is not KeyboardInterrupt:
        load_records()


# A child could never finish an import that another thread of its parent had begun.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=load_records)
