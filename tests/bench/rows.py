"""What is measured, against what, and the goal of each."""

import re
import sys
from pathlib import Path
from statistics import median

import report
import servers
from fleet import last_permit, permit, rebalance, shards_at_rest
from load import burst, close, hold, hold_distant, list_beside_others, starvation, together, waiters
from programs import (
    BACKENDS,
    BUILT,
    HERE,
    c,
    distant,
    in_turns,
    ms_to_first_number,
    node,
    output,
    python,
    rust,
    samples,
    scratch,
    store,
)
from report import cost, number, p99, rate, speed

IDS_A_SECOND = 8_192_000
AT_ONCE = 64


def next_id():
    py, js = in_turns(python("calls", "next-id"), node("calls", "next-id"), rounds=3)
    speed("Python `next_id`", py["ours"], "`snowflake-id`", py["snowflake"], 5)
    speed("Python `next_id`", py["ours"], "`uuid_utils.uuid7`", py["uuid7"], 2)
    speed("Node `nextId`", js["ours"], "`@sapphire/snowflake`", js["snowflake"], 2)


def sustained():
    results = in_turns(rust("sustained"), c("sustained"))
    for language, rates in zip(("Rust", "C"), results, strict=True):
        for key, threads in (("1", "1 thread"), ("2", "2 threads")):
            work = f"{language} `next_id`, sustained, {threads}"
            rate(work, rates[key], "the layout's cap", [IDS_A_SECOND], 0.98)


def counter():
    [ns] = in_turns(rust("counter"), rounds=3)
    for bits in ("64", "128"):
        speed(f"Rust counter nonce, {bits} bits", ns[bits], "`ferroid`", ns["ferroid"], 1)


def batch():
    programs = (rust("batch"), c("batch"), python("calls", "batch"), node("calls", "batch"))
    results = dict(zip(("Rust", "C", "Python", "Node"), in_turns(*programs, rounds=3), strict=True))
    native, js = results["Rust"], results["Node"]
    for language, ns in results.items():
        cost(f"{language} nonce in a batch", ns["plain"], "a counter in Rust", native["counter"], 2)
    cost("The same, into a new `Buffer`", js["fresh"], "a counter into one", js["counter"], 2)
    for language, ns in results.items():
        cost(f"{language} nonce in a batch, AES", ns["encrypted"], "`aes` alone", native["aes"], 2)


def check():
    programs = (rust("check"), c("check"), python("calls", "check"), node("calls", "check"))
    rs, native, py, js = in_turns(*programs, rounds=3)
    cost("Rust `check`", rs["check"], "`clock_gettime`", rs["clock_gettime"], 1.2)
    cost("Rust `check`, with `hold_at_most`", rs["bounded"], "without", rs["check"], 1.05)
    cost("C `check`", native["check"], "`clock_gettime`", native["clock_gettime"], 1.2)
    cost("Python `check`", py["check"], "`time.monotonic()`", py["clock"], 1)
    cost("Node `check`", js["check"], "`Date.now()`", js["clock"], 2)


def redis_python():
    with store("redis") as url:
        rates = samples(python("cycles", url))
    work = "Claim and release, Redis, Python"
    rate(work, rates["fencepost"], "`redis-py`'s Lock", rates["peer"], 1.5)


def redis_node():
    with store("redis") as url:
        for at_once, manner, goal in ((1, "", 0.65), (AT_ONCE, f", {AT_ONCE} at once", 1.5)):
            rates = samples(node("cycles", url, at_once))
            work = f"Claim and release, Redis, Node{manner}"
            rate(work, rates["fencepost"], "`redis-semaphore`", rates["peer"], goal)


def redis_node_distant():
    with servers.start("redis") as server:
        rates = samples(node("cycles", distant(server, 1).url, 1))
    work = "Claim and release, Redis, Node, 1 ms away"
    rate(work, rates["fencepost"], "`redis-semaphore`", rates["peer"], 0.9)


def hand_over():
    with store("redis") as url:
        ms = samples(python("hand_over", url))
    for name, pick in (("median", median), ("p99", p99)):
        work = f"Hand-over, Redis, {name}"
        speed(work, ms["fencepost"], "`python-redis-lock`", ms["peer"], 1, " ms", pick)
    with store("embedded") as url, scratch() as folder:
        ms = samples(python("hand_over", url, f"{folder}/lock"))
    speed("Hand-over, embedded, median", ms["fencepost"], "`filelock`", ms["peer"], 10, " ms")


def postgres():
    seconds, ours, theirs = 3, [], []
    with servers.start("postgres") as server:
        server.admin(
            "SET ROLE fencepost",
            "CREATE TABLE one_off (name text PRIMARY KEY, owner text, expires timestamptz)",
        )
        pgbench = [Path(server.programs["postgres"]).with_name("pgbench"), "--no-vacuum"]
        pgbench += ["--protocol=prepared", f"--client={AT_ONCE}", f"--time={seconds}"]
        for _ in range(3):
            ours += samples(rust("one-off", server.url, AT_ONCE, seconds))["fencepost"]
            printed = output([*pgbench, f"--file={HERE / 'one_off.sql'}", server.url])
            theirs.append(float(re.search(r"^tps = ([\d.]+)", printed, re.MULTILINE)[1]))
    rate(f"Claim and release, PostgreSQL, {AT_ONCE} at once", ours, "`pgbench`", theirs, 0.8)


def latency():
    keys = ("claim", "validate", "release", "1 waiter", "100 waiters")
    columns = ("Backend", "Claim", "Validate", "Release", "Hand-over, 1 waiter", "100 waiters")
    for backend in BACKENDS:
        with store(backend) as url:
            ms = samples(rust("latency", url))
            first_id = median(ms_to_first_number(rust("first-id", url)) for _ in range(11))
        figures = [f"{number(value)} ms" for value in (*(median(ms[k]) for k in keys), first_id)]
        report.line((*columns, "Start to first ID"), backend, *figures)


def start():
    in_python = "import fencepost, sys; print(fencepost.connect(sys.argv[1]).machine().next_id())"
    in_node = """require("fencepost").connect(process.argv[1]).machine()
        .then((machine) => console.log(String(machine.nextId())))"""
    python_with, node_with = [sys.executable, "-u", "-c"], ["node", "-e"]
    with store("embedded") as embedded, store("redis") as redis:
        languages = {
            "Rust": (lambda url: rust("first-id", url), None),
            "C": (lambda url: c("first-id", url), None),
            "Command line": (lambda url: [BUILT / "fencepost", "--url", url, "id"], None),
            "Python": (lambda url: [*python_with, in_python, url], [*python_with, "print(1)"]),
            "Node": (lambda url: [*node_with, in_node, url], [*node_with, "console.log(1)"]),
        }
        columns = ("Start to first ID", "embedded", "redis", "The interpreter alone", "Ratio")
        for language, (command, bare) in languages.items():
            commands = [command(embedded), command(redis), *([bare] if bare else [])]
            turns = [[ms_to_first_number(each) for each in commands] for _ in range(11)]
            ms = [median(times) for times in zip(*turns, strict=True)]
            ratio = [f"{ms[0] / ms[-1]:.3g}x its time"] if bare else ["", ""]
            report.line(columns, language, *(f"{number(each)} ms" for each in ms), *ratio)


def size():
    files = {
        "`libfencepost.so`": BUILT / "libfencepost.so.1",
        "Python's module": BUILT / "python/fencepost/_native.abi3.so",
        "Node's addon": next((BUILT / "node").rglob("*.node")),
        "The command": BUILT / "fencepost",
    }
    for name, path in files.items():
        report.line(("With every backend", "Size"), name, f"{path.stat().st_size / 1e6:.1f} MB")


ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        *(next_id, sustained, counter, batch, check),
        *(redis_python, redis_node, redis_node_distant, hand_over, postgres),
        *(latency, start, size),
        *(hold, hold_distant, burst, waiters, starvation, together, close, list_beside_others),
        *(permit, last_permit, rebalance, shards_at_rest),
    )
}
# The rows that compare us with another library.
CHARTED = ("next-id", "counter", "redis-python", "redis-node", "redis-node-distant", "hand-over")
