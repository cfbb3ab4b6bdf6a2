"""One table of mistakes and mishaps, and the one error that every language gives for each."""

import pytest

from interop.agents import LANGUAGES, Refused

CLAIM = ("claim", "job", 60_000, 0, "plain")
SUPERSEDE = ("claim", "job", 60_000, 0, "supersede")
MAINTAIN = ("claim", "job", 60_000, 0, "maintenance")
MACHINE = ("machine", "pool", 0, 0, 60_000)
CHECK = ("check", "save")
ASSERT = ("assert_current", "save")
INVALID = ("InvalidArgument", "", "")

# The commands, of which only the last must fail, then its kind, reason and operation.
CASES = {
    "unknown scheme": ([("connect", "gopher://localhost", "n")], INVALID),
    "empty URL": ([("connect", "", "n")], INVALID),
    "unknown parameter": ([("connect", "local:?fast=1", "n")], INVALID),
    "empty namespace": ([("connect", "local:", "")], INVALID),
    "empty name": ([("claim", "", 5000, 0, "plain")], INVALID),
    "name of 256 bytes": ([("claim", "é" * 128, 5000, 0, "plain")], INVALID),
    "short TTL": ([("claim", "job", 999, 0, "plain")], INVALID),
    "long TTL": ([("claim", "job", 86_400_001, 0, "plain")], INVALID),
    "malformed export": ([("validate", "job", '{"version":1')], INVALID),
    "IDs past the layout": ([("machine", "pool", 0, 512, 60_000)], INVALID),
    "IDs in reverse": ([("machine", "pool", 3, 2, 60_000)], INVALID),
    "held name": ([CLAIM, CLAIM], ("Busy", "", "")),
    "wait runs out": ([CLAIM, ("claim", "job", 5000, 50, "plain")], ("Busy", "", "")),
    "maintenance of a held name": ([CLAIM, MAINTAIN], ("Busy", "", "")),
    "superseding maintenance": ([MAINTAIN, SUPERSEDE], ("Busy", "", "")),
    "pinned ID taken": ([("pin", "pool", 4), ("pin", "pool", 4)], ("Busy", "", "")),
    "full pool": ([MACHINE, MACHINE], ("Exhausted", "", "")),
    "backend down": ([("unavailable", 1), ("revoke", "job")], ("Unavailable", "", "")),
    "closed client": ([("close",), CLAIM], ("Cancelled", "", "")),
    "released": ([CLAIM, ("release",), CHECK], ("FenceLost", "released", "save")),
    "released by close": ([CLAIM, ("close",), CHECK], ("FenceLost", "released", "save")),
    "revoked": ([CLAIM, ("revoke", "job"), ASSERT], ("FenceLost", "revoked", "save")),
    "unverifiable": ([CLAIM, ("unavailable", 1), ASSERT], ("FenceLost", "unverifiable", "save")),
    "released machine": ([MACHINE, ("release_machine",), ("ids", 1)], ("Disabled", "released", "")),
    "lost machine": (
        [MACHINE, ("lose_machine", "conflict"), ("ids", 1)],
        ("Disabled", "conflict", ""),
    ),
}

pytestmark = pytest.mark.parametrize("language", LANGUAGES)


def refusal(agent, *command):
    with pytest.raises(Refused) as refused:
        agent.call(*command)
    return refused.value


def facts(error):
    return (error.kind, error.reason, error.operation)


def test_the_table(start, language):
    agent = start(language)
    seen = {}
    for case, ([*steps, last], _) in CASES.items():
        agent.call("connect", "local:", case)
        for step in steps:
            agent.call(*step)
        seen[case] = facts(refusal(agent, *last))
    assert seen == {case: expected for case, (_, expected) in CASES.items()}


def test_a_takeover(start, language):
    elder, rival = start(language), start(language)
    token, exported = elder.call(*CLAIM)
    assert refusal(rival, *CLAIM).holder == token
    rival.call(*SUPERSEDE)
    assert elder.call("wait_lost") == ["superseded"]
    assert facts(refusal(elder, *CHECK)) == ("FenceLost", "superseded", "save")
    stale = refusal(rival, "assert_export", "job", exported, "save")
    assert facts(stale) == ("FenceLost", "superseded", "save")
    misnamed = refusal(rival, "assert_export", "other", exported, "save")
    assert facts(misnamed) == ("FenceLost", "not_current", "save")


def test_a_lease_that_cannot_be_renewed(start, language):
    agent = start(language)
    agent.call("claim", "job", 1000, 60_000, "plain")
    agent.call("unavailable", 1)
    assert agent.call("wait_lost") == ["expired"]
    assert facts(refusal(agent, *CHECK)) == ("FenceLost", "expired", "save")


def test_a_corrupt_store(start, language, tmp_path):
    store = tmp_path / "store.db"
    store.write_bytes(b"not a database " * 100)
    agent = start(language, f"sqlite://{store}")
    assert facts(refusal(agent, *CLAIM)) == ("BackendError", "", "")
