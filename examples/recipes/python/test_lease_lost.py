"""Unit tests of your own lease-lost path, with no server and no waiting. Run them with pytest."""

from collections.abc import Callable, Iterator

import fencepost
import pytest
from fencepost import testing


def send_all(lease: fencepost.Lease, invoices: list[str], send: Callable[[str], None]) -> None:
    """The code under test."""
    for invoice in invoices:
        lease.assert_current(fencepost.EFFECT_DISPATCH)
        send(invoice)


@pytest.fixture
def client() -> Iterator[fencepost.Client]:
    with fencepost.connect("memory:") as client:
        yield client


def test_it_stops_when_the_lease_is_lost(client: fencepost.Client) -> None:
    lease = client.claim("billing")
    sent: list[str] = []

    def send(invoice: str) -> None:
        sent.append(invoice)
        testing.lose_lease(lease, "expired")

    with pytest.raises(fencepost.FenceLost) as refusal:
        send_all(lease, ["first", "second"], send)
    assert (sent, refusal.value.reason) == (["first"], "expired")


def test_it_sends_nothing_until_the_backend_is_back(client: fencepost.Client) -> None:
    lease = client.claim("billing")
    sent: list[str] = []

    testing.set_unavailable(client, True)
    with pytest.raises(fencepost.FenceLost) as refusal:
        send_all(lease, ["first"], sent.append)
    assert (sent, refusal.value.reason) == ([], "unverifiable")

    testing.set_unavailable(client, False)
    send_all(lease, ["first"], sent.append)
    assert sent == ["first"]


def test_a_lost_machine_makes_no_ids(client: fencepost.Client) -> None:
    machine = client.machine(reacquire=False)  # Or it would have another ID in a moment.
    testing.lose_machine(machine)
    with pytest.raises(fencepost.Disabled):
        machine.next_id()
