import sys
from pathlib import Path

import fencepost
import psycopg
import pytest
from support import RECIPES, Program

sys.path.append(str(Path(__file__).parents[1]))

import servers  # noqa: E402


def serve(kind):
    try:
        return servers.start(kind)
    except servers.ServerUnavailable as error:
        servers.report_skip(error)
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def postgres():
    with serve("postgres") as server:
        yield server


@pytest.fixture
def redis():
    with serve("redis") as server:
        yield server


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    for variable in ("HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("PORT", "0")
    monkeypatch.delenv("FENCEPOST_URL", raising=False)


@pytest.fixture
def database_url(postgres, monkeypatch):
    """An empty database, which the recipes find in DATABASE_URL."""
    url = postgres.info["admin_url"]
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    monkeypatch.setenv("DATABASE_URL", url)
    return url


@pytest.fixture
def db(database_url):
    with psycopg.connect(database_url, autocommit=True) as db:
        db.execute((RECIPES / "invoices.sql").read_text())
        yield db


@pytest.fixture(params=["embedded", "server"])
def store_url(request, monkeypatch):
    """Only the server shows that a recipe gives back what it held: the other store sees a death."""
    url = "local:" if request.param == "embedded" else request.getfixturevalue("database_url")
    monkeypatch.setenv("FENCEPOST_URL", url)
    return url


@pytest.fixture
def client(store_url):
    with fencepost.connect(store_url) as client:
        yield client


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*words):
        started.append(Program(words, tmp_path / f"{len(started)}.log"))
        return started[-1]

    yield start
    for program in started:
        program.close()
