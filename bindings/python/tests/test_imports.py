"""The package puts off its slow imports, and nothing that a program does can tell."""

import copy
import dataclasses
import inspect
import pickle
import typing

import fencepost
import pytest

BARE = "import os, sys\n"


def test_a_first_id_and_a_claim_import_no_slow_module(script):
    starting = script(
        """
        before = set(sys.modules)
        import fencepost
        client = fencepost.connect()
        client.machine().next_id()
        with client.claim("a") as lease:
            lease.check()
        slow = {"asyncio", "dataclasses", "inspect", "json", "logging", "typing"}
        print(*slow & set(sys.modules) - before, "done")
        """,
        prelude=BARE,
    )
    assert starting.finish() == ["done"]


def test_records_need_no_import_when_they_are_built(script):
    building = script(
        """
        import fencepost
        client = fencepost.connect()
        machine = client.machine()
        client.claim("a")
        sys.meta_path.clear()
        try:
            client.claim("a")
        except fencepost.Busy as busy:
            print(repr(busy.holder)[:15], busy.holder == busy.holder)
        print(client.stats().leases, machine.decode(1).sequence, machine.window().id == machine.id)
        """,
        prelude=BARE,
    )
    assert building.finish() == ["Entry(name='a',", "True", "1", "1", "True"]


def test_a_record_behaves_as_a_frozen_dataclass():
    entry = fencepost.Entry("a", 1, "me", None, {}, acquired_at_ms=2, remaining=3.0)
    fields = [(each.name, each.type, each.default) for each in dataclasses.fields(entry)]
    real = dataclasses.make_dataclass("Entry", fields, frozen=True, slots=True)
    twin = real(*dataclasses.astuple(entry))
    assert (repr(entry), entry.__getstate__()) == (repr(twin), twin.__getstate__())
    assert fencepost.Entry.__match_args__ == real.__match_args__
    assert [*inspect.signature(fencepost.Entry).parameters] == [*real.__match_args__]
    assert entry == copy.deepcopy(entry) == pickle.loads(pickle.dumps(entry)) != twin
    assert dataclasses.replace(entry, token=5).token == 5
    assert hash(fencepost.Decoded(1, 2, 3)) == hash((1, 2, 3))
    for change in (lambda: setattr(entry, "token", 2), lambda: delattr(entry, "token")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            change()
    with pytest.raises(TypeError, match="missing 1 required"):
        fencepost.Decoded(1, 2)

    @dataclasses.dataclass(frozen=True)
    class Tagged(fencepost.Decoded):
        tag: str

    assert dataclasses.astuple(Tagged(1, 2, 3, "a")) == (1, 2, 3, "a")
    assert "tag" in inspect.signature(Tagged).parameters


def test_every_public_name_is_listed_and_can_be_reached(script):
    listing = script(
        """
        import fencepost
        print(set(fencepost.__all__) <= set(dir(fencepost)), hasattr(fencepost, "nothing"))
        from fencepost import *
        print(Backend.__module__, current_lease.__module__, Window.__module__, testing.__name__)
        """,
        prelude=BARE,
    )
    assert listing.finish() == ["True", "False", *["fencepost"] * 3, "fencepost.testing"]


def test_parameters_and_type_hints_can_be_read():
    spec = inspect.getfullargspec(fencepost.Client.adopt)
    assert (spec.args, spec.defaults) == (["self", "name", "ticket", "ttl"], (15,))
    assert spec.kwonlydefaults["min_token"] == 0
    for function in (fencepost.connect, fencepost.Client.claim, fencepost.aio.Client.machine):
        assert typing.get_type_hints(function).keys() & {"url", "ttl"}
    assert typing.get_type_hints(fencepost.Client.stats) == {"return": fencepost.Stats}


def test_records_can_be_built_while_the_interpreter_shuts_down(script):
    exiting = script(
        """
        import fencepost

        class Last:
            def __del__(self, write=os.write, is_finalizing=sys.is_finalizing):
                write(1, f"{is_finalizing()} {self.machine.decode(1).sequence}".encode())

        last = Last()
        last.machine = fencepost.connect().machine()
        """,
        prelude=BARE,
    )
    assert exiting.finish() == ["True", "1"]


def test_a_claim_does_not_wait_for_another_threads_import_of_logging(script, tmp_path):
    (tmp_path / "logging.py").write_text("import __main__\n__main__.begun.set()\n__main__.hang()")
    importing = script(
        f"""
        import fencepost, threading
        sys.path.insert(0, {str(tmp_path)!r})
        begun, hang = threading.Event(), threading.Event().wait
        threading.Thread(target=__import__, args=["logging"], daemon=True).start()
        begun.wait()
        print(fencepost.connect().claim("a").held)
        """,
        prelude=BARE,
    )
    assert importing.finish() == ["True"]


def test_logging_that_is_imported_later_gets_every_record_before_it_shuts_down(script, tmp_path):
    log = tmp_path / "log"
    logging_late = script(
        f"""
        import fencepost
        client = fencepost.connect()
        client.claim("before").release()
        import logging
        logging.basicConfig(filename={str(log)!r}, filemode="w", level=logging.DEBUG)
        client.claim("after").release()
        """,
        prelude=BARE,
    )
    assert logging_late.finish() == []
    written = log.read_text()
    assert "before" not in written
    assert "acquired" in written and "released" in written
