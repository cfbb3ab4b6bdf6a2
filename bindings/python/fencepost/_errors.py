"""One class for each of the core's kinds of error."""

from ._records import Entry


class FencepostError(Exception):
    """The base of every error that this package raises."""

    reason: str | None
    """Why, for FenceLost and Disabled: "expired", "superseded", "revoked" and so on."""
    operation: str | None
    """The operation that a guard refused, for FenceLost."""
    holder: Entry | None
    """Who has the name, for Busy, where the backend says."""

    def __init__(
        self,
        message: str = "",
        *,
        reason: str | None = None,
        operation: str | None = None,
        holder: Entry | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.operation = operation
        self.holder = holder


class InvalidArgument(FencepostError, ValueError, TypeError):
    """An argument or URL has the wrong type, is malformed or is past a limit. Nothing was sent."""


class Busy(FencepostError):
    """Someone holds the name or the pinned machine ID."""


class Exhausted(FencepostError):
    """A pool has no free ID, or a token or timestamp has no next value."""


class Unavailable(FencepostError):
    """The backend did not answer. This may pass."""


class BackendError(FencepostError):
    """Bad credentials, a wrong schema or a bad reply. This will not pass."""


class FenceLost(FencepostError):
    """The lease or token is not current."""


class Disabled(FencepostError):
    """The machine has no lease, so it makes no IDs."""


class Unsupported(FencepostError):
    """The backend does not offer this."""


class Cancelled(FencepostError):
    """The client was closed."""


class Internal(FencepostError):
    """A bug in fencepost, or the operating system refused it a thread."""


KINDS = {kind.__name__: kind for kind in FencepostError.__subclasses__()}


def from_core(
    kind: str,
    message: str,
    reason: str | None,
    operation: str | None,
    holder: Entry | None,
    cause: BaseException | None,
) -> FencepostError:
    error = KINDS.get(kind, Internal)(message, reason=reason, operation=operation, holder=holder)
    if cause is not None:
        error.__cause__ = cause
    return error


def wrong_type(what: str, wanted: str, value: object) -> InvalidArgument:
    return InvalidArgument(f"{what} must be {wanted}, not {type(value).__name__}")


def not_a_decorator() -> InvalidArgument:
    return InvalidArgument(
        'a claim is not a decorator; use @client.exclusive("name"), which claims for each call'
    )
