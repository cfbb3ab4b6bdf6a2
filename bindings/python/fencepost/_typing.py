"""`typing` for the modules that a first call needs. To import it doubles Python's start-up time.

A type checker sees the real names. At run time each does nothing.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from typing import Any, Generic, NoReturn, TypeAlias, TypeVar, cast, overload
else:
    Any = NoReturn = TypeAlias = object

    class Generic:
        __slots__ = ()

        def __class_getitem__(cls, _: object) -> type:
            return cls

    def TypeVar(_: str, bound: object = None) -> type:
        return object

    def cast(_: object, value: object) -> object:
        return value

    def overload(function: object) -> object:
        return function


__all__ = [
    "TYPE_CHECKING",
    "Any",
    "Generic",
    "NoReturn",
    "TypeAlias",
    "TypeVar",
    "cast",
    "overload",
]
