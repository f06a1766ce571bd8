"""Whose memory it is, is never guessed."""

from functools import partial

import pytest

from mstar_runtime.serving.memory import ServedMemory
from tests.runtime.serving.stores import PLAIN, everything_in, kind, models


@pytest.fixture
def open_memory(store, server):
    return partial(kind(PLAIN, ServedMemory), store, **models(server.url))


def calls(memory):
    return [
        partial(memory.write, "one"),
        partial(memory.write_many, [{"text": "one"}]),
        partial(memory.update, "e", "one"),
        *(partial(method, "e") for method in (memory.recall, memory.read, memory.answer, memory.episode)),
        *(memory.episodes, memory.export, memory.forget),
    ]


def test_every_call_refuses_a_missing_or_empty_scope(open_memory):
    with open_memory() as memory:
        for call in calls(memory):
            for given in ({}, {"scope": None}, {"scope": ""}, {"scope": " "}):
                with pytest.raises((TypeError, ValueError), match="`scope`"):
                    call(**given)
        assert memory.scopes() == []
    for scope in (None, ""):
        with pytest.raises((TypeError, ValueError), match="`scope`"):
            open_memory(scope=scope)


def test_a_memory_that_is_held_to_a_scope_reaches_no_other(open_memory):
    with open_memory() as everyone, open_memory(scope="me") as mine:
        everyone.write("hers", "fay", id="e")
        assert mine.scopes() == []
        mine.write("mine")
        assert [mine.read("?"), mine.read("?", "me"), mine.scopes()] == ["mine", "mine", ["me"]]
        for call in calls(mine):
            with pytest.raises(ValueError, match="held to the scope 'me'"):
                call(scope="fay")
        with pytest.raises(ValueError, match="held to"):
            mine.write_many([{"text": "one", "scope": "fay"}])
        with pytest.raises(KeyError):
            mine.feedback(everyone.recall("?", "fay").id, helpful=True)
        mine.feedback(mine.recall("?").id, helpful=True)
        mine.forget()
        assert everyone.scopes() == ["fay"]


def test_an_id_that_a_lookup_did_not_find_erases_nothing(open_memory):
    with open_memory(scope="me") as memory:
        memory.write("one")
        for arguments in (("me", None), ("me", ""), (None,)):
            with pytest.raises((TypeError, ValueError), match=r"`episode`|`scope`"):
                memory.forget(*arguments)
        assert memory.read("?") == "one"


def test_what_a_release_stored_with_no_scope_can_be_read_and_erased(open_memory, store):
    with open_memory() as memory:
        for scope in ("default", ""):
            memory._journal.append(scope, "write", {"text": "xylophone", "time": None, "outcome": None}, "e")
        assert memory.read("?", "default") == memory.episode("e", "").text == "xylophone"
        assert len(memory.export("")["episodes"]) == 1
        with pytest.raises(ValueError, match="`scope` is empty"):
            memory.recall("?", "")
        memory.forget("default")
        memory.forget("")
    assert b"xylophone" not in everything_in(store)
