"""The core's defaults, for the signatures of this package. Durations are seconds."""

from datetime import timedelta

from . import _native
from ._typing import Any, TypeAlias

Duration: TypeAlias = float | timedelta

DEFAULTS: dict[str, Any] = _native.DEFAULTS


def _by_name(options: list[dict[str, Any]]) -> dict[str, Any]:
    return {option["name"]: _default(option) for option in options}


def _default(option: dict[str, Any]) -> Any:
    default = option["default"]
    if option["type"] != "duration" or default is None:
        return default
    return default / 1000 if default % 1000 else default // 1000


CLAIM = _by_name(DEFAULTS["claim"])
MACHINE = _by_name(DEFAULTS["machine"])
SHARDS = _by_name(DEFAULTS["shards"])
