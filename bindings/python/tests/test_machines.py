import json
import pickle
import queue
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import fencepost
import numpy
import pytest
from fencepost import Cipher, Layout, strategies, testing
from support import PATIENCE, ROOT

CIPHER = Cipher(b"k" * 32)
CUSTOM = Layout(tick_ms=2, machine_bits=4, sequence_bits=10, order="time_sequence_machine")
LAYOUTS = [Layout(), Layout.twitter(), Layout.discord(), Layout.sonyflake(), Layout.javascript()]
VECTORS = (ROOT / "tests/fixtures/nonce-vectors.jsonl").read_text().splitlines()


def test_a_machine_is_listed_until_its_release(client):
    with client.machine("orders", ids=range(3, 4), identity="web-0") as machine:
        assert (machine.id, machine.pool, machine.layout) == (3, "orders", Layout())
        assert machine.held and machine.remaining > 0
        (entry,), (pool,) = client.machines("orders"), client.pools()
        assert (entry.id, entry.owner, entry.identity) == (3, client.owner, "web-0")
        assert (pool.name, pool.layout, pool.size, pool.held) == ("orders", Layout(), 512, 1)
        machine_id, not_before_ms, not_after_ms = machine.window()
        assert machine_id == 3 and not_before_ms < not_after_ms
    assert client.machines("orders") == []
    uses = [machine.next_id, machine.nonce, machine.window, lambda: machine.id]
    for use in [*uses, lambda: machine.next_ids(0), lambda: machine.nonces(1)]:
        with pytest.raises(fencepost.Disabled) as disabled:
            use()
        assert disabled.value.reason == "released"


def test_a_full_pool_is_exhausted(client):
    assert {client.machine("small", ids=(0, 1)).id for _ in range(2)} == {0, 1}
    with pytest.raises(fencepost.Exhausted, match="small"):
        client.machine("small", ids=(0, 1), wait=0)
    assert client.revoke_machine("small", 1) is True


def test_a_loss_disables_it_until_it_is_leased_again(client):
    machine, lost, acquired = client.machine(lazy=True), queue.Queue(), queue.Queue()
    machine.on_lost(lost.put)
    machine.on_acquired(acquired.put)
    assert not machine.held
    machine.ready(PATIENCE)
    assert acquired.get(timeout=PATIENCE) == machine.id
    testing.set_unavailable(client, True)
    testing.lose_machine(machine, "conflict")
    assert lost.get(timeout=PATIENCE) == "conflict"
    with pytest.raises(fencepost.Disabled):
        machine.next_id()
    testing.set_unavailable(client, False)
    assert acquired.get(timeout=PATIENCE) == machine.decode(machine.next_id()).machine_id


def test_the_pinning_strategies(client, monkeypatch):
    monkeypatch.setenv("POD", "web-7")
    assert client.machine(strategy=strategies.env("POD")).id == 7
    with pytest.raises(fencepost.Busy):
        client.machine(strategy=strategies.fixed(7), wait=0)
    assert client.machine(strategy=strategies.hosts(["127.0.0.1"])).id == 0
    assert client.machine("other", strategies.fixed(9, conflict_guard=False)).id == 9
    assert client.machines("other") == []
    assert client.machine(strategy=strategies.leased()).id not in (0, 7)


@pytest.mark.parametrize("layout", [*LAYOUTS, CUSTOM])
def test_values_are_unique_ordered_and_round_trip_across_threads(memory, layout):
    machine = memory.machine(layout=layout)

    def draw(seed):
        choose, ids, values = random.Random(seed), [], []
        for _ in range(60):
            bits, kind = choose.choice([64, 96, 128]), choose.choice(["sortable", "counter"])
            count, size = choose.randrange(100), bits // 8
            ids += [machine.next_id(), *machine.next_ids(count)]
            ids += [CIPHER.decrypt(machine.next_id(cipher=CIPHER))]
            ids += map(CIPHER.decrypt, machine.next_ids(2, cipher=CIPHER))
            values += [
                machine.nonce(bits, kind),
                CIPHER.decrypt(machine.nonce(bits, cipher=CIPHER)),
            ]
            plain = machine.nonces(count, bits, kind)
            opaque = memoryview(machine.nonces(count, bits, kind, cipher=CIPHER))
            assert len(plain) == len(opaque) == count * size
            for start in range(0, len(plain), size):
                values += [
                    plain[start : start + size],
                    CIPHER.decrypt(opaque[start : start + size]),
                ]
        assert ids == sorted(ids)
        return values + [each.to_bytes(8, "big") for each in ids]

    with ThreadPoolExecutor() as threads:
        values = [value for drawn in threads.map(draw, range(3)) for value in drawn]
    assert len(set(values)) == len(values)
    assert {layout.decode(value).machine_id for value in values} == {machine.id}
    assert pickle.loads(pickle.dumps(layout)) == eval(repr(layout)) == layout


def test_a_used_up_sequence_waits_for_the_next_tick(memory):
    machine = memory.machine(layout=Layout(sequence_bits=1))
    ids = [machine.next_id() for _ in range(100)]
    assert ids == sorted(set(ids))


def test_numpy_takes_batches_without_a_copy(memory):
    machine = memory.machine()
    batch = machine.next_ids(50_000)
    ids = numpy.asarray(batch)
    assert ids.dtype == numpy.uint64 and ids.ctypes.data == batch.buffer_info()[0]
    assert (ids[1:] > ids[:-1]).all()
    nonces = numpy.frombuffer(machine.nonces(50_000), "V16")
    assert not nonces.flags.owndata and len(numpy.unique(nonces)) == 50_000
    assert len(machine.next_ids(numpy.int64(2))) == 2 and machine.decode(ids[0]).unix_ms


def test_times_and_range_queries():
    time = datetime(2026, 1, 2, 3, 4, 5, 6000, timezone(timedelta(hours=2)))
    first = Layout().first_id_at(time)
    assert Layout().decode(first).time == time
    assert Layout().decode(first - 1).time == time - timedelta(milliseconds=1)
    assert Layout().first_id_at(1735689601) == 1000 << 22
    assert Layout.javascript().max_machine_id == 63


@pytest.mark.parametrize("vector", [json.loads(line) for line in VECTORS])
def test_the_nonce_vectors(vector):
    nonce = bytes.fromhex(vector["nonce"])
    fields = fencepost.Decoded(vector["unix_ms"], vector["machine_id"], vector["sequence"])
    assert Layout().decode(nonce) == fields
    if "encrypted" in vector:
        cipher = Cipher(vector["base_key_ascii"].encode(), cipher64="blowfish")
        assert cipher.encrypt(nonce).hex() == vector["encrypted"]
        assert cipher.decrypt(bytes.fromhex(vector["encrypted"])) == nonce
        if vector["bits"] == 64:
            assert cipher.encrypt(int(vector["nonce"], 16)) == int(vector["encrypted"], 16)
