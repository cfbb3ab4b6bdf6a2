"""The package puts off its slow imports, and nothing that a program does can tell."""

import typing

import fencepost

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


def test_a_record_that_the_core_builds_first_is_the_public_class(script):
    building = script(
        """
        import fencepost, pickle
        client = fencepost.connect()
        client.claim("a")
        try:
            client.claim("a")
        except fencepost.Busy as busy:
            print(type(busy.holder).__module__, b"_records" in pickle.dumps(busy.holder))
            print(type(busy.holder) is fencepost.Entry)
        """,
        prelude=BARE,
    )
    assert building.finish() == ["fencepost", "False", "True"]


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


def test_type_hints_can_be_read():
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


def test_a_child_never_has_to_finish_its_parents_import(script):
    forking = script(
        """
        import fencepost
        if os.fork() == 0:
            print("fencepost._records" in sys.modules)
            os._exit(0)
        os.wait()
        """,
        prelude=BARE,
    )
    assert forking.finish() == ["True"]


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
