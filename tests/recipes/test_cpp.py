"""The CMake project, built against the prefix that recipes.mk installs."""

import os
import sys
import time
from pathlib import Path

import fencepost
import pytest
from support import RECIPES, run, until

TOOLS = Path(sys.executable).parent
WARNINGS = "-Wall -Wextra -Wpedantic -Wconversion -Werror"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    settings = [
        f"-DCMAKE_PREFIX_PATH={os.environ['RECIPES_PREFIX']}",
        f"-DCMAKE_CXX_FLAGS={WARNINGS}",
    ]
    run(TOOLS / "cmake", "-S", RECIPES / "cpp", "-B", folder, *settings)
    run(TOOLS / "cmake", "--build", folder, "--parallel", "2")
    return folder


def test_its_unit_tests_pass(built):
    run(TOOLS / "ctest", "--test-dir", built, "--no-tests=error", "--output-on-failure")


def test_services_repeat_no_id_and_give_theirs_back(built, client, start):
    decode, ids = fencepost.Layout.twitter().decode, []
    began_ms = time.time() * 1000
    for _ in range(2):
        services = [start(built / "service") for _ in range(3)]
        machines = {decode(int(each.expect(r"(?m)^\d+$"))).machine_id for each in services}
        assert len(machines) == len(services)
        assert {entry.id for entry in client.machines("orders")} == machines

        for service in services:
            until(lambda: service.output.count("\n") >= 30, "more IDs")  # noqa: B023
            service.terminate()
            own = list(map(int, service.output.split()))
            assert own == sorted(own)
            ids += own
        assert client.machines("orders") == []

    assert len(set(ids)) == len(ids)
    assert decode(min(ids)).unix_ms >= began_ms
