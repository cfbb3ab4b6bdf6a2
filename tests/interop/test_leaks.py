import os
import re
from pathlib import Path

import pytest

from interop.agents import LANGUAGES

BATCH = 500
ROUNDS = 10


def usage(pid):
    """Returns the process's own memory in KiB, and its number of descriptors."""
    memory = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(memory[1]), len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.parametrize("language", LANGUAGES)
def test_claims_and_releases_leave_memory_and_descriptors_flat(start, language, request):
    each_round = -(-request.config.getoption("cycles") // (len(LANGUAGES) * ROUNDS))
    # A small fixed nursery, or V8's growing one would hide a leak or pass for one.
    nursery = {"NODE_OPTIONS": "--max-semi-space-size=1"}
    agent = start(language, request.config.getoption("cycles_url"), nursery)
    agent.call("cycle", 2 * BATCH)
    samples = []
    for _ in range(ROUNDS):
        for done in range(0, each_round, BATCH):
            agent.call("cycle", min(BATCH, each_round - done))
        samples.append(usage(agent.process.pid))

    memory, descriptors = zip(*samples, strict=True)
    print(f"{language}: {each_round * ROUNDS} cycles, KiB {memory}, descriptors {descriptors}")
    # The least of several samples looks past what an allocator keeps for a moment.
    assert min(memory[-3:]) - min(memory[:3]) < (4096 if language == "node" else 512)
    assert max(descriptors[-3:]) <= max(descriptors[:3])
