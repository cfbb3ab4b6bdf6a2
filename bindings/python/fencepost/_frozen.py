"""`@dataclass(frozen=True, slots=True)` for the records, without the slow import of `dataclasses`.

The records cannot wait until they are needed, because an import can fail by then: after a `chroot`,
with no descriptor to spare, or at exit. The real dataclass is made only when it is asked about.
"""

from collections.abc import Callable
from functools import cache

from ._typing import Any


class _FromDataclass:
    """A class attribute that is read from the real dataclass."""

    def __init__(self, read: Callable[[type], object]) -> None:
        self._read = read

    def __get__(self, _: object, owner: type) -> object:
        return self._read(owner)


def frozen_dataclass(plain: type) -> type:
    names = tuple(plain.__annotations__)

    @cache
    def real() -> Any:
        import dataclasses

        return dataclasses.dataclass(frozen=True)(plain)

    def signature(owner: type) -> object:
        import inspect

        if vars(owner).get("__init__") is not __init__:
            raise AttributeError("__signature__")  # A subclass may have other parameters.
        return inspect.signature(real())

    def values(record: object) -> list[object]:
        return [getattr(record, name) for name in names]

    def __init__(self: object, *args: object, **kwargs: object) -> None:
        is_complete = len(args) == len(names) and not kwargs
        __setstate__(self, [*args] if is_complete else values(real()(*args, **kwargs)))

    def __setstate__(self: object, state: list[object]) -> None:
        # A pickle of an earlier release lacks the last fields, which have defaults.
        for place, name in enumerate(names):
            value = state[place] if place < len(state) else getattr(plain, name)
            object.__setattr__(self, name, value)

    def __repr__(self: object) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__qualname__}({fields})"

    def __eq__(self: object, other: object) -> bool:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    def __setattr__(self: object, name: str, value: object) -> None:
        if name in names or type(self) is slotted:
            setattr(object.__new__(real()), name, value)  # Raises FrozenInstanceError.
        object.__setattr__(self, name, value)

    def __delattr__(self: object, name: str) -> None:
        if name in names or type(self) is slotted:
            delattr(object.__new__(real()), name)
        object.__delattr__(self, name)

    methods = (__init__, __setstate__, __repr__, __eq__, __setattr__, __delattr__)
    left_out = (*names, "__dict__", "__weakref__")
    slotted = type(
        plain.__name__,
        (),
        {
            **{name: member for name, member in vars(plain).items() if name not in left_out},
            **{method.__name__: method for method in methods},
            "__slots__": names,
            "__match_args__": names,
            "__getstate__": values,
            "__hash__": lambda self: hash(tuple(values(self))),
            "__replace__": lambda self, **changes: real().__replace__(self, **changes),
            "__signature__": _FromDataclass(signature),
            "__dataclass_fields__": _FromDataclass(lambda _: real().__dataclass_fields__),
            "__dataclass_params__": _FromDataclass(lambda _: real().__dataclass_params__),
        },
    )
    return slotted


def dataclass(*, frozen: bool, slots: bool) -> Callable[[type], type]:
    """Spelt as the real one is, which type checkers see in its place."""
    assert frozen and slots
    return frozen_dataclass
