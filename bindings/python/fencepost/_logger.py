"""The `fencepost` logger, once the program has imported `logging`.

Until then no handler can have been set, so nothing is lost, and the slow import is saved.
"""

import sys

from ._typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger

_logger: "Logger | None" = None


def logger() -> "Logger | None":
    global _logger
    # An `import` would wait for another thread's, and in a forked child for ever. `NullHandler` is
    # defined near the end of the module.
    logging = sys.modules.get("logging")
    if _logger is None and logging is not None and hasattr(logging, "NullHandler"):
        found = logging.getLogger("fencepost")
        found.addHandler(logging.NullHandler())
        _logger = found
    return _logger


def log(level: int, message: str) -> None:
    if (found := logger()) is not None:
        found.log(level, "%s", message)


def log_exception(message: str) -> None:
    if (found := logger()) is not None:
        found.exception(message, stacklevel=2)
