import gc
import queue
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import fencepost
import pytest
from fencepost import conformance, strategies
from fencepost.backend import Grant
from lock_file_strategy import LockFileStrategy
from plugins import AsyncCounting, Complete, Counting, Minimal
from sql_backend import SqlBackend
from support import PATIENCE, eventually


def replacing(plugin, **members):
    vars(plugin).update(members)
    return plugin


def raising(error):
    def method(*_):
        raise error

    return method


def test_the_example_backend_passes_the_kit(tmp_path):
    report = conformance.check_backend(SqlBackend(str(tmp_path / "leases.db")))
    assert report.passed, report
    assert report["supersession"].outcome == report["listing"].outcome == "passed"
    assert report["maintenance"].outcome == "not_offered"


def test_an_async_backend_passes_all_of_the_kit():
    report = conformance.check_backend(Complete())
    assert {each.outcome for each in report.properties} == {"passed"}, report


def test_strategies_pass_the_kit(tmp_path, client):
    for report in (
        conformance.check_strategy(LockFileStrategy(tmp_path)),
        conformance.check_strategy(AsyncCounting()),
        conformance.check_strategy(strategies.leased(), client),
    ):
        assert report.passed and report["distinct_ids"].outcome == "passed", report


def test_the_kit_fails_broken_plugins():
    class Forgetful(Complete):
        async def release(self, lease):
            return self.rows.pop((lease.namespace, lease.name), None) is not None

    report = conformance.check_backend(Forgetful())
    assert not report and report["growing_tokens"].outcome == "failed"
    report = conformance.check_strategy(replacing(Counting(), acquire=lambda ttl: (1, None, ttl)))
    assert report["distinct_ids"].reason in str(report) and not report.passed


def test_absent_members_behave_as_the_contract_says():
    backend = Minimal()
    with fencepost.connect(backend=backend) as client:
        assert not client.supports_maintenance and client.url == "plug-in"
        for unsupported in (
            lambda: client.claim_maintenance("m", "migrate"),
            lambda: client.claim("s", supersede=True),
            client.list,
            client.machine,
        ):
            with pytest.raises(fencepost.Unsupported):
                unsupported()
        lease = client.claim("a", ttl=6)
        with pytest.raises(fencepost.Busy):
            client.claim("a")
        assert list(backend.held) == ["a"]
        backend.held.clear()
        assert lease.wait_lost(PATIENCE) == "revoked"


@pytest.mark.parametrize(
    ("method", "reply"),
    [
        ("claim", 7),
        ("claim", True),
        ("claim", Grant("7")),
        ("claim", Grant(True)),
        ("claim", Grant(5)),
        ("claim", Grant(7, ttl=float("nan"))),
        ("claim", Grant(7, name="another")),
        ("validate", 1),
        ("validate", "yes"),
        ("validate", None),
    ],
)
def test_a_bad_reply_from_a_backend_names_the_callback(method, reply):
    with fencepost.connect(backend=replacing(Minimal(), **{method: lambda _: reply})) as client:
        with pytest.raises(fencepost.BackendError, match=f"backend.{method}"):
            client.claim("a", min_token=5)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (KeyError("boom"), fencepost.BackendError),
        (ValueError("\ud800"), fencepost.BackendError),
        (SystemExit(3), fencepost.BackendError),
        (fencepost.Unavailable("later"), fencepost.Unavailable),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_is_kept_as_the_cause(error, kind, is_async):
    async def coroutine(_):
        raise error

    method = coroutine if is_async else raising(error)
    with fencepost.connect(backend=replacing(Minimal(), claim=method)) as client:
        with pytest.raises(kind, match="backend.claim") as raised:
            client.claim("a")
        assert raised.value.__cause__ is error
        with pytest.raises(kind, match="strategy.acquire") as raised:
            client.machine(strategy=replacing(Counting(), acquire=method), wait=0)
        assert raised.value.__cause__ is error


@pytest.mark.parametrize("reply", [None, 3, (3, None), (True, None, 60), (3, None, "60")])
def test_a_malformed_grant_from_a_strategy_is_refused(memory, reply):
    with pytest.raises(fencepost.BackendError, match="strategy.acquire"):
        memory.machine(strategy=replacing(Counting(), acquire=lambda _: reply))


@pytest.mark.parametrize(
    ("reply", "kind"),
    [((512, "lease", 60), fencepost.BackendError), ((3, "lease", 29), fencepost.Disabled)],
)
def test_a_refused_grant_is_released(memory, reply, kind):
    strategy = replacing(Counting(), acquire=lambda _: reply, deterministic=True)
    with pytest.raises(kind, match="strategy.acquire"):
        memory.machine(strategy=strategy)
    eventually(lambda: "lease" in strategy.released)


def test_renewal_retries_errors_and_takes_fence_lost_as_a_loss(memory):
    replies, leases, lost = queue.Queue(), [], queue.Queue()

    def renew(lease, ttl):
        leases.append(lease)
        return replies.get(timeout=PATIENCE)(ttl)

    strategy = replacing(Counting(), renew=renew)
    machine = memory.machine(strategy=strategy, renew_every=0.05, reacquire=False)
    machine.on_lost(lost.put)
    replies.put(raising(OSError()))
    replies.put(lambda ttl: ("second", ttl))
    replies.put(raising(fencepost.FenceLost("taken")))
    assert lost.get(timeout=PATIENCE) == "revoked"
    assert leases == [{"id": 0}, {"id": 0}, "second"]
    assert threading.current_thread() not in strategy.threads
    with pytest.raises(fencepost.Disabled, match="taken"):
        machine.next_id()


def test_a_hung_call_holds_up_no_other_and_its_guard_closes():
    unblock = threading.Event()

    def renew(lease, ttl):
        return lease.name == "healthy" or unblock.wait(PATIENCE)

    with fencepost.connect(backend=replacing(Minimal(), renew=renew)) as client:
        healthy, hung = client.claim("healthy", ttl=4), client.claim("hung", ttl=5)
        assert hung.wait_lost(PATIENCE) == "expired"
        assert healthy.validate()
        unblock.set()


def test_a_plain_watch_is_told_when_to_stop():
    watching = []

    def watch(namespace, changes):
        watching.append(namespace)
        eventually(lambda: changes.closed)
        watching.remove(namespace)

    with fencepost.connect(backend=replacing(Minimal(), watch=watch)) as client:
        client.claim("a")
        eventually(lambda: watching)
    eventually(lambda: not watching)


def test_a_plugin_may_call_the_library_and_many_calls_run_at_once(memory):
    together = threading.Barrier(8)

    class Leasing(fencepost.Strategy):
        deterministic = False

        def acquire(self, ttl):
            machine_id = together.wait(PATIENCE)
            return machine_id, memory.claim(f"id:{machine_id}"), ttl

    strategy = Leasing()
    with ThreadPoolExecutor(8) as threads:
        ids = threads.map(lambda _: memory.machine(strategy=strategy).id, range(8))
        assert sorted(ids) == list(range(8))


def test_plugins_and_listeners_are_freed_after_their_client():
    def use():
        backend, strategy, listener = Complete(), AsyncCounting(), lambda _: None
        with fencepost.connect(backend=backend) as client:
            client.on_event(listener)
            with client.claim("a") as lease, client.machine(strategy=strategy) as machine:
                lease.on_lost(listener)
                machine.on_lost(listener)
            client.machine().on_acquired(listener)
        return [weakref.ref(each) for each in (backend, strategy, listener)]

    references = use()

    def are_freed():
        gc.collect()
        return not any(each() for each in references)

    eventually(are_freed)
