"""What the harness raises, and how a missing server is reported."""

import os


class ServerError(RuntimeError):
    """A server or its client failed, or did not answer in time."""


class ServerUnavailable(Exception):
    """The program is not on this machine and could not be installed."""


def report_skip(error: ServerUnavailable) -> None:
    """Says on stderr that tests are skipped. Under CI=true, raises the error instead."""
    if os.environ.get("CI") == "true":
        raise error
    os.write(2, f"\n*** SKIPPED: {error} ***\n".encode())
