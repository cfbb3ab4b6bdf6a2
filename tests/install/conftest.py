import json
import os
import socket
from urllib.parse import quote

import pytest

from .support import HAS_SERVERS, REPOSITORY, run

# A checkout that someone has worked in holds these, and no package may.
LEFTOVERS = [
    "target/debug/leftover",
    "build/leftover",
    "node_modules/leftover/index.js",
    "bindings/python/fencepost/_native.abi3.so",
    "bindings/python/fencepost/__pycache__/leftover.pyc",
]


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A clone of the last commit."""
    clone = tmp_path_factory.mktemp("checkout")
    run("git", "clone", "--quiet", REPOSITORY, ".", cwd=clone)
    for name in LEFTOVERS:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text("leftover")
    return clone


@pytest.fixture(scope="session")
def version(checkout):
    return json.loads((checkout / "package.json").read_text())["version"]


@pytest.fixture
def dead_servers(tmp_path):
    """A URL for each server backend, at a port that we hold and do not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        kubeconfig = tmp_path / "kubeconfig.json"
        settings = {
            "clusters": [{"name": "a", "cluster": {"server": f"http://{address}"}}],
            "users": [{"name": "a", "user": {}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
        kubeconfig.write_text(json.dumps(settings))
        yield [
            f"redis://{address}",
            f"postgres://user@{address}/db",
            f"mysql://user@{address}/db",
            f"etcd://{address}",
            f"kubernetes://jobs?kubeconfig={quote(str(kubeconfig))}",
        ]


@pytest.fixture
def user(tmp_path):
    """The environment of a new user, whose embedded store does not exist yet."""
    return {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}


@pytest.fixture
def check_program(tmp_path, user, dead_servers):
    """Runs one of programs/: alone it does the main job, and given URLs it says how each failed."""

    def check(*command):
        first, second = (run(*command, cwd=tmp_path, env=user).split() for _ in range(2))
        for earlier_id, later_id, token, rival, next_token in (first, second):
            assert 0 < int(earlier_id) < int(later_id)
            assert rival == "Busy"
            assert 0 < int(token) < int(next_token)
        assert int(first[1]) < int(second[0])
        assert int(first[4]) < int(second[2])
        assert (tmp_path / ".local/state/fencepost/store.db").is_file()

        kinds = run(*command, *dead_servers, cwd=tmp_path, env=user).split()
        assert kinds == ["Unavailable" if HAS_SERVERS else "Unsupported"] * len(dead_servers)

    return check
