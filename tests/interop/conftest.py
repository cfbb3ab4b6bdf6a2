from contextlib import ExitStack, closing

import pytest
import servers

from interop.agents import Agent

FAMILIES = ["embedded", "redis", "postgres", "mariadb", "etcd", "kubernetes"]


def pytest_addoption(parser):
    parser.addoption("--cycles", type=int, default=6_000, help="claims, shared by the languages")
    parser.addoption("--cycles-url", default="local:", help="the backend for those claims")
    parser.addoption("--runs", type=int, default=3, help="runs of each way to end under load")


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("FENCEPOST_URL", "local:")


# A family's tests go to one process, so that its server starts once.
@pytest.fixture(
    scope="session",
    params=[pytest.param(family, marks=pytest.mark.xdist_group(family)) for family in FAMILIES],
)
def url(request):
    if request.param == "embedded":
        yield "local:"
        return
    try:
        server = servers.start(request.param)
    except servers.ServerUnavailable as error:
        servers.report_skip(error)
        pytest.skip(str(error))
    with server:
        yield server.url


@pytest.fixture
def start(request):
    """Starts agents that are connected to this test's own namespace."""
    with ExitStack() as agents:

        def start(language, url="local:", environment=None):
            agent = agents.enter_context(closing(Agent(language, environment)))
            agent.call("connect", url, request.node.name)
            return agent

        yield start
