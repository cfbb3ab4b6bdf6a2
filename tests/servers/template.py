"""Caches initialised data folders, since copying one is far quicker than making one."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from .install import BUILD, locked


def initialise(data: Path, program: str, settings: object, make: Callable[[], object]) -> None:
    """Fills `data` from the cache, or else by calling `make`, and caches the result."""
    identity = repr((program, os.stat(program).st_mtime_ns, os.geteuid(), settings))
    name = f"{Path(program).name}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    template = BUILD / "templates" / name
    with locked(name):
        if not template.exists():
            make()
            partial = template.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(data, partial)
            partial.rename(template)
            return
    shutil.copytree(template, data)
