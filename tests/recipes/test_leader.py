import re
import signal

import pytest
from support import PATIENCE, command

WORKING = r"working with token (\d+)"


@pytest.fixture(params=["python/leader.py", "node/leader.mjs"])
def candidate(request, client, start):
    return lambda: start(*command(request.param))


def terms(program):
    return set(map(int, re.findall(WORKING, program.output)))


def test_a_deposed_leader_steps_down_and_stands_again(candidate, client):
    leader = candidate()
    leader.expect(WORKING)

    with client.claim("scheduler", supersede=True) as usurper:
        leader.expect("stepped down: superseded")
        leader.expect("standing")
        assert max(terms(leader)) < usurper.token

    # The very next work is that of a new term.
    assert int(leader.expect(WORKING)) > usurper.token


# A process that is paused inside a write stalls the embedded store.
@pytest.mark.parametrize("store_url", ["server"], indirect=True)
def test_a_paused_leader_does_no_more_work_in_its_old_term(candidate, client):
    leader = candidate()
    leader.expect(WORKING)
    leader.process.send_signal(signal.SIGSTOP)

    with client.claim("scheduler", wait=PATIENCE) as successor:
        before = leader.output
        leader.process.send_signal(signal.SIGCONT)
        leader.expect("stepped down: expired")
        leader.expect("standing")
        assert "working" not in leader.output.removeprefix(before)

    assert int(leader.expect(WORKING)) > successor.token


def test_sigterm_hands_over_to_a_follower(candidate, client):
    leader = candidate()
    token = int(leader.expect(WORKING))
    follower = candidate()
    follower.expect("standing")
    assert terms(follower) == set()

    leader.terminate()
    holder = client.holder("scheduler")
    assert holder is None or holder.token > token
    assert int(follower.expect(WORKING)) > max(terms(leader))


def test_sigterm_ends_a_followers_wait(candidate, client):
    with client.claim("scheduler"):
        follower = candidate()
        follower.expect("standing")
        follower.terminate()
    assert follower.output == "standing\nstopped\n"
