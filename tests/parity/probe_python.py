"""Prints the surfaces of the `fencepost` package on PYTHONPATH, as JSON."""

import dataclasses
import inspect
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import fencepost
from fencepost import _native, _records, aio, strategies, testing

CALLS = {
    "claim": ("claim", []),
    "claim_maintenance": ("claim", []),
    "exclusive": ("claim", []),
    "adopt": ("claim", ["wait", "supersede", "hold_at_least"]),
    "claim_permit": ("claim", ["supersede"]),
    "claim_all": ("claim", ["supersede"]),
    "claim_read": ("claim", ["supersede", "min_token", "hold_at_least"]),
    "claim_write": ("claim", ["supersede", "hold_at_least"]),
    "shards": ("shard", []),
    "machine": ("machine", []),
}
"""Whose options each method takes, and which of them it leaves out, as the core does."""


def defaults(function: Callable[..., object]) -> dict[str, Any]:
    found = {}
    for each in inspect.signature(function).parameters.values():
        if each.default is not each.empty:
            is_duration = each.annotation == fencepost._defaults.Duration
            found[each.name] = each.default * 1000 if is_duration else each.default
    return found


def surface(label: str, names: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    return {
        "label": label,
        "names": {key: [*each] for key, each in names.items()},
        "defaults": stated,
    }


def calls(module: ModuleType) -> Iterator[dict[str, Any]]:
    for function in (module.connect, module.Client):
        given = defaults(function)
        label = f"{module.__name__}.{function.__name__}"
        yield surface(label, {"client option": given}, {"namespace": given["namespace"]})
    for method, (group, refused) in CALLS.items():
        given = defaults(getattr(module.Client, method))
        given.pop("cancel_on_loss", None)  # Python's own.
        stated = {f"{group}.{name}": value for name, value in given.items()}
        names = {f"{group} option": [*given, *refused]}
        yield surface(f"{module.__name__}.Client.{method}", names, stated)
    for method in ("nonce", "nonces"):
        given = defaults(getattr(module.Machine, method))
        stated = {"nonce_bits": given["bits"], "nonce_kind": given["kind"]}
        yield surface(f"{module.__name__}.Machine.{method}", {}, stated)


def documented_values(field: str) -> list[str]:
    """The quoted words in the docstring of a record's field."""
    [text] = re.findall(rf'    {field}: str\n    """(.*)"""', Path(_records.__file__).read_text())
    return re.findall(r'"(\w+)"', text)


def package() -> dict[str, Any]:
    exported = {name: getattr(fencepost, name) for name in fencepost.__all__}
    with fencepost.connect("memory:") as client:
        try:
            testing.lose_lease(client.claim("a"), "?")
        except fencepost.InvalidArgument as error:
            [reasons] = re.findall(r"one of (.*), not", str(error))
        names = {
            "reason": reasons.split(", "),
            "cause": documented_values("cause"),
            "event kind": documented_values("kind"),
            "error kind": {each.__name__ for each in fencepost.FencepostError.__subclasses__()}
            & exported.keys(),
            "capability": dataclasses.asdict(client.capabilities),
            "stats field": dataclasses.asdict(client.stats()),
            "operation": [value for value in exported.values() if isinstance(value, str)],
        }
    stated = {f"layout.{name}": value for name, value in defaults(fencepost.Layout).items()}
    stated |= defaults(fencepost.Cipher) | defaults(fencepost.Client.machines)
    stated |= defaults(strategies.fixed)
    stated["deterministic"] = fencepost.Strategy.deterministic
    stated["loss_reason"] = defaults(testing.lose_lease)["reason"]
    return surface("the Python package", names, stated)


if __name__ == "__main__":
    surfaces = [package(), *calls(fencepost), *calls(aio)]
    print(json.dumps({"core_defaults": json.dumps(_native.DEFAULTS), "surfaces": surfaces}))
