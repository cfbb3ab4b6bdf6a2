"""Real processes whose wall clock libfaketime moves."""

import time

import fencepost
import pytest
import servers

from interop.agents import LANGUAGES

ONLY_ID = ("machine", "pool", 7, 7, 60_000)


@pytest.fixture
def clock(tmp_path):
    try:
        library = servers.libfaketime()
    except servers.ServerUnavailable as error:
        servers.report_skip(error)
        pytest.skip(str(error))

    class Clock:
        environment = {
            "LD_PRELOAD": library,
            "FAKETIME_TIMESTAMP_FILE": str(tmp_path / "offset"),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

        def set(self, seconds):
            (tmp_path / "draft").write_text(f"{seconds:+}s\n")
            (tmp_path / "draft").replace(tmp_path / "offset")

    return Clock()


def make_ids(agent):
    return [int(each) for each in agent.call("ids", 500)]


def assert_is_behind(agent, seconds):
    (told,) = agent.call("clock")
    assert int(told) <= (time.time() - seconds) * 1000 + 1


@pytest.mark.parametrize("language", LANGUAGES)
def test_ids_keep_coming_and_growing_when_the_clock_steps_back(start, clock, language):
    clock.set(0)
    agent = start(language, environment=clock.environment)
    agent.call(*ONLY_ID)
    ids = make_ids(agent)

    clock.set(-5)
    ids += make_ids(agent)
    (wall_ms,) = agent.call("clock")
    # Had it waited for the clock to come back, its last ID would not be ahead of the clock.
    assert fencepost.Layout().decode(ids[-1]).unix_ms > int(wall_ms)
    assert_is_behind(agent, 5)

    for _ in range(40):  # More than one tick's sequence holds.
        ids += make_ids(agent)
    assert ids == sorted(set(ids))


@pytest.mark.parametrize("languages", [("c", "python"), ("python", "node"), ("node", "c")], ids=str)
def test_a_successor_whose_clock_is_behind_starts_above_the_ceiling(start, clock, languages):
    clock.set(-20)
    holder = start(languages[0])
    successor = start(languages[1], environment=clock.environment)
    assert_is_behind(successor, 20)
    assert holder.call(*ONLY_ID) == ["7"]
    before = make_ids(holder)
    holder.process.kill()
    holder.process.wait()

    assert successor.call(*ONLY_ID) == ["7"]
    after = make_ids(successor)
    assert min(after) > max(before)
    # Above all that the dead holder might have made, and not only what it did make.
    decode = fencepost.Layout().decode
    assert decode(after[0]).unix_ms >= decode(before[0]).unix_ms + 20_000
