"""Fork, exit, signals and pauses, each in an interpreter of its own."""

import signal

import fencepost
import pytest
from support import PATIENCE, eventually


def test_nothing_starts_before_first_use(script):
    started = script("""
        client = fencepost.connect()
        client.on_event(print)
        fencepost.aio.connect()
        print(len(os.listdir("/proc/self/task")))
        print(signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)
    """)
    assert started.finish() == ["1", "True"]


def test_forked_workers_lease_ids_of_their_own(script):
    forking = script("""
        import multiprocessing
        machine = fencepost.connect().machine()
        ids = [machine.next_id()]
        together = multiprocessing.get_context("fork").Barrier(8)

        def work(_):
            machine.ready(60)
            together.wait(60)
            return [machine.next_id() for _ in range(5000)]

        with multiprocessing.get_context("fork").Pool(8) as pool:
            ids += sum(pool.map(work, range(8), 1), []) + list(machine.next_ids(5000))
        print(len(set(ids)), len({machine.decode(id).machine_id for id in ids}))
    """)
    assert forking.finish() == ["45001", "9"]


def test_a_child_holds_nothing_of_its_parents(script):
    forking = script("""
        client = fencepost.connect()
        lease, pinned = client.claim("a"), client.machine(strategy=fencepost.strategies.fixed(1))
        lease.on_lost(lambda reason: print("inherited"))
        if os.fork() == 0:
            for use in (lease.check, pinned.next_id):
                try:
                    use()
                except fencepost.FencepostError as error:
                    print(error.reason)
            lease.on_lost(print)
            lease.release()
            pinned.release()
            client.close()
            sys.exit()
        print(os.wait()[1], lease.validate(), len(client.machines()))
    """)
    assert forking.finish() == ["forked"] * 3 + ["0", "True", "1"]


def test_renewals_listeners_logs_plugins_and_asyncio_work_in_a_child(script):
    forking = script("""
        import logging.handlers, queue, plugins
        logs, events, ids = queue.Queue(), queue.Queue(), queue.Queue()
        logging.getLogger("fencepost").addHandler(logging.handlers.QueueHandler(logs))
        client, async_client = fencepost.connect(), fencepost.aio.connect()
        client.on_event(lambda event: event.name == "child" and events.put(event.kind))
        machine = client.machine(strategy=plugins.AsyncCounting())
        machine.on_acquired(ids.put)
        asyncio.run(async_client.list())
        if os.fork() == 0:
            print(machine.decode(machine.next_id()).machine_id, ids.get(timeout=60))
            lease = client.claim("child", ttl=3)
            print(events.get(timeout=60), lease.wait_lost(9))
            print(asyncio.run(async_client.revoke("child")), logs.get(timeout=60).levelname)
            sys.exit()
        print(os.wait()[1], machine.id)
    """)
    assert forking.finish() == "1 1 acquired None True WARNING 0 0".split()


def test_forks_and_an_exit_under_load(script):
    forking = script("""
        import plugins
        clients = fencepost.connect(), fencepost.connect(backend=plugins.Complete())

        def churn(client):
            client.on_event(lambda event: None)
            try:
                while True:
                    client.claim("busy", wait=60).release()
            except fencepost.Cancelled:
                pass

        for client in clients:
            client.list()
            threading.Thread(target=churn, args=[client], daemon=True).start()
        for turn in range(10):
            if os.fork() == 0:
                for client in clients:
                    client.claim(f"child{turn}", wait=60).release()
                sys.exit()
            print(os.wait()[1])
    """)
    assert forking.finish() == ["0"] * 10


def test_a_held_gil_costs_no_lease(script):
    holding = script("""
        import ctypes
        lease = fencepost.connect().claim("a", ttl=3)
        ctypes.PyDLL(None).sleep(9)
        print(lease.validate())
    """)
    assert holding.finish() == ["True"]


def test_the_first_check_after_a_pause_refuses(script, client):
    paused = script("""
        lease = fencepost.connect().claim("a", ttl=3)
        print(lease.token)
        os.kill(os.getpid(), signal.SIGSTOP)
        try:
            lease.check()
        except fencepost.FenceLost as error:
            print(error.reason)
        lease.release()
    """)
    token = int(paused.line())
    successor = client.claim("a", wait=PATIENCE)
    paused.process.send_signal(signal.SIGCONT)
    assert paused.finish() == ["expired"]
    assert successor.token > token and successor.validate()


def test_a_killed_holders_id_comes_back_above_all_that_it_made(script, client):
    killed = script("""
        print(fencepost.connect().machine(ids=(5, 5), ttl=30).next_ids(1000)[-1])
        input()
    """)
    last = int(killed.line())
    killed.process.kill()
    assert client.machine(ids=(5, 5)).next_id() > last


@pytest.mark.parametrize(
    "wait",
    [
        "client.claim('a', wait=math.inf)",
        "lease.wait_lost()",
        "list(client.watch('a'))",
        "machine.next_ids(2**24)",
        "asyncio.run(fencepost.aio.connect().claim('a', wait=math.inf))",
    ],
)
def test_ctrl_c_ends_a_wait_and_the_exit_releases(script, client, wait):
    waiting = script(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client = fencepost.connect()
        machine = client.machine(layout=fencepost.Layout(sequence_bits=2))
        lease = client.claim("a", ttl=3600, outlive_process=True)
        # This thread can run only if the wait has released the GIL.
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        {wait}
    """)
    waiting.finish(-signal.SIGINT)
    assert client.holder("a") is None


def test_an_exit_releases_after_the_users_own_hooks(script, client):
    exiting = script("""
        import atexit
        atexit.register(lambda: print(lease.validate()))
        lease = fencepost.connect().claim("a", ttl=3600, outlive_process=True)
        sys.exit(7)
    """)
    assert exiting.finish(7) == ["True"]
    assert client.holder("a") is None


@pytest.mark.parametrize("prefix", ["", "async "])
def test_an_exit_releases_through_a_plugin(script, prefix):
    exiting = script(f"""
        class Strategy(fencepost.Strategy):
            {prefix}def acquire(self, ttl):
                return 1, "released", ttl

            {prefix}def release(self, lease):
                print(lease)

        asyncio.run(fencepost.aio.connect().machine(strategy=Strategy()))
    """)
    assert exiting.finish() == ["released"]


def test_hung_plugins_listeners_and_waits_do_not_hold_up_the_exit(script):
    exiting = script("""
        import plugins
        hang = lambda *_: threading.Event().wait()
        backend = plugins.Minimal()
        backend.release = hang
        client = fencepost.connect(backend=backend)
        client.on_event(hang)
        threading.Thread(target=client.claim("a").wait_lost, daemon=True).start()
        sys.exit(7)
    """)
    assert exiting.finish(7) == []


def test_daemon_threads_inside_the_library_do_not_crash_the_exit(script):
    source = """
        client = fencepost.connect("memory:")
        machine, lost = client.machine(), client.claim("a")
        lost.release()

        def spin(work):
            while True:
                try:
                    work()
                except fencepost.FencepostError:
                    pass

        for work in (lost.check, client.list, client.stats, machine.window, machine.next_id):
            threading.Thread(target=spin, args=[work], daemon=True).start()
        time.sleep(0.1)
        sys.exit(7)
    """
    for _ in range(5):
        assert script(source).finish(7) == []


def test_a_dead_holders_name_is_free(script, client):
    holder = script("""
        print(fencepost.connect().claim("a", ttl=3600).token)
        input()
    """)
    token = int(holder.line())
    with pytest.raises(fencepost.Busy):
        client.claim("a")
    holder.process.kill()
    eventually(lambda: client.holder("a") is None)
    assert client.claim("a").token > token
