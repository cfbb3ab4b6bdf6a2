import os
import subprocess
import sys

from interop.agents import ROOT

STORY = [
    "3,000,000 IDs, and no two are the same",
    "is paused",
    "takes over",
    "wakes",
    "The table refuses",
    "guard refuses too",
]


def run_demo():
    command = [sys.executable, ROOT / "examples/demo/demo.py", ROOT / "build/demo/worker"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def assert_tells_the_story(demo):
    assert (demo.returncode, demo.stderr) == (0, ""), demo.stdout
    places = [demo.stdout.index(words) for words in STORY]
    assert places == sorted(places)


def test_the_demo_passes(url, monkeypatch):
    monkeypatch.setenv("FENCEPOST_URL", url)
    assert_tells_the_story(run_demo())


def test_by_default_the_demo_leaves_the_users_own_store_alone(monkeypatch):
    monkeypatch.delenv("FENCEPOST_URL")
    assert_tells_the_story(run_demo())
    assert not os.path.exists(os.environ["XDG_STATE_HOME"])


def test_the_demo_fails_when_the_workers_share_no_store(monkeypatch):
    monkeypatch.setenv("FENCEPOST_URL", "memory:")
    demo = run_demo()
    assert demo.returncode == 1
    assert "The demo failed" in demo.stderr


def test_the_demo_explains_a_bad_url(monkeypatch):
    monkeypatch.setenv("FENCEPOST_URL", "carrier-pigeon://loft")
    demo = run_demo()
    assert demo.returncode == 1
    assert "The demo failed" in demo.stderr
    assert "Traceback" not in demo.stderr
