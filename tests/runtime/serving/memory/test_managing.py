import asyncio
import json
import time
import uuid
from datetime import date, datetime

import pydantic
import pytest

from mstar_runtime.serving.failures import DuplicateEpisode, JournalError
from tests.runtime.serving.stores import PLAIN, everything_in, kind, on_sqlite


def test_scopes_and_episodes_are_listed_in_pages(opened):
    memory = opened(PLAIN)
    memory.write_many([{"text": name, "scope": name} for name in "baC"])
    memory.write("second", "a", metadata={"ticket": 41}, outcome="success")
    assert [memory.scopes(), memory.scopes(limit=1, offset=1)] == [["C", "a", "b"], ["a"]]
    [second] = memory.episodes("a", offset=1)
    assert (second.text, second.metadata, second.outcome) == ("second", {"ticket": 41}, "success")


def test_a_bulk_write_is_stored_whole_or_not_at_all(opened):
    memory = opened(PLAIN)
    with pytest.raises(DuplicateEpisode):
        memory.write_many([{"text": "one", "id": 1}, {"text": "two", "id": 1}])
    assert memory.scopes() == []


def test_an_update_keeps_the_place_and_all_that_is_not_given(opened, store):
    memory, other = opened(), opened()
    memory.write("xylophone", id=1, metadata={"ticket": 41})
    memory.write("two")
    other.read("?")
    memory.update(1, "one")
    assert other.read("?") == "one\ntwo"
    assert memory.episode(1).metadata == {"ticket": 41}
    with pytest.raises(KeyError):
        memory.update(9, "nine")


def test_new_metadata_alone_rebuilds_nothing(opened, applied):
    memory = opened(PLAIN)
    memory.write("one", id=1)
    memory.read("?")
    memory.update(1, "one", metadata={"seen": True})
    memory.read("?")
    assert memory.episode(1).metadata == {"seen": True}
    assert applied == ["one"]


def test_chat_messages_are_written_as_a_transcript(opened):
    memory = opened(PLAIN)
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"order": 41}'}}
    memory.write(
        [
            {"role": "user", "content": [{"type": "text", "text": "Where is it?"}]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "Leeds"},
        ]
    )
    assert memory.read("?") == 'user: Where is it?\nassistant: [calls find {"order": 41}]\nfind (tool): Leeds'


def test_the_export_has_each_recall_with_its_feedback(opened):
    memory = opened()
    memory.write("one", "acme", time="2026-01-01")
    memory.write("another's", "other")
    recall = memory.recall("Where?", "acme")
    opened().feedback(recall.id, answer="Leeds")
    memory.feedback(recall.id, helpful=False)
    exported = json.loads(json.dumps(memory.export("acme")))
    [kept] = exported["recalls"]
    assert (kept["question"], kept["feedback"]["answer"], kept["feedback"]["helpful"]) == ("Where?", "Leeds", False)
    assert exported["episodes"][0]["time"] == "2026-01-01T00:00:00"
    assert "another" not in str(exported)


def test_a_recall_expires_with_its_query(opened, store, monkeypatch):
    memory = opened(keep_recalls_days=1)
    recall = memory.recall("xylophone?")
    assert b"xylophone" in everything_in(store)
    later = time.time() + 86_500
    monkeypatch.setattr(time, "time", lambda: later)
    memory.read("?")
    assert b"xylophone" not in everything_in(store)
    with pytest.raises(KeyError):
        memory.feedback(recall.id, helpful=True)


def test_with_no_days_nothing_of_a_question_is_stored(opened, store, server):
    opened(keep_recalls_days=0).recall("xylophone?")
    assert b"xylophone" not in everything_in(store)
    assert len(server.calls) == 1


@pytest.mark.parametrize("name", [0, 7, uuid.UUID(int=5)])
def test_ids_and_scopes_of_the_usual_types_work_everywhere(opened, name):
    memory = opened(PLAIN)
    assert memory.write("one", name, id=name) == str(name)
    assert memory.read("?", str(name)) == "one"
    memory.forget(name, name)
    assert memory.episodes(name) == []


@on_sqlite
@pytest.mark.parametrize("given", [date(2026, 3, 2), 1772409600, 1772409600.0, "2026-03-02T01:00+01:00"])
def test_times_of_the_usual_types(opened, given):
    memory = opened(PLAIN)
    assert memory.episode(memory.write("one", time=given)).time == datetime(2026, 3, 2)


@on_sqlite
@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *[("text", each) for each in (None, b"x", [], [1], [{"content": "x"}])],
        *[("scope", each) for each in (None, "", " ", True, 1.5, "a\0", "x" * 1001)],
        *[("time", each) for each in ("soon", True, 1772409600000, float("nan"), "0001-01-01T00:00+05:00")],
        *[("time", each) for each in (20260302, 202603020930, 2026, 0)],
        *[("metadata", each) for each in ([1], {"a": object()}, {"a": float("nan")})],
        ("id", ("a",)),
        ("id", ""),
        ("outcome", 1),
    ],
)
def test_a_bad_argument_is_refused_by_name(opened, argument, value):
    with pytest.raises((TypeError, ValueError), match=f"`{argument}`"):
        opened(PLAIN).write(**{"text": "one", argument: value})


def test_the_async_twins(opened):
    async def use(memory):
        await memory.awrite("one", scope="acme")
        return (await memory.arecall("?", "acme")).text, await memory.ascopes()

    assert asyncio.run(use(opened(PLAIN))) == ("one", ["acme"])


def test_a_closed_memory_says_so(opened):
    memory = opened(PLAIN)
    memory.close()
    with pytest.raises(JournalError, match="closed"):
        memory.write("one")


def test_a_bad_address_is_refused_without_its_password():
    with pytest.raises(JournalError) as refusal:
        kind(PLAIN)("postgresql://mstar:hunter%zz2@127.0.0.1/none")
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("time", ["1712011200000", "1712011200", "1712011200.5"])
def test_seconds_as_text_are_not_taken_for_a_date(opened, time):
    with pytest.raises(ValueError, match="`time`"):
        opened().write("one", time=time)


def test_an_older_message_does_not_stand_in_for_a_last_one_with_no_text(opened):
    said = [("user", "old"), ("assistant", "yes"), ("user", "")]
    with pytest.raises(ValueError, match="last message"):
        opened().recall([{"role": role, "content": content} for role, content in said])


def test_an_sdks_message_object_and_a_lone_message_are_taken(opened):
    class Reply(pydantic.BaseModel):
        role: str = "assistant"
        content: str = "Hello"
        tool_calls: None = None

    memory, greeting = opened(PLAIN), {"role": "user", "content": "Hi"}
    memory.write_many([{"text": [greeting, Reply()]}, {"text": greeting}])
    assert [each.text.lower() for each in memory.episodes()] == ["user: hi\nassistant: hello", "user: hi"]
