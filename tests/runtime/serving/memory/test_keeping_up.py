import pytest

from mstar_runtime.memory import Memory
from mstar_runtime.serving.failures import DuplicateEpisode
from mstar_runtime.serving.journal import Journal
from programs import catalogue
from tests.runtime.serving.stores import PLAIN, on_sqlite, without_checkpoints


def test_another_handles_write_is_applied_alone(opened, applied):
    reader = opened(PLAIN)
    reader.write("one")
    reader.read("?")
    with opened(PLAIN) as writer:
        writer.write("two")
    applied.clear()
    assert reader.read("?") == "one\ntwo"
    assert applied == ["two"]


def test_a_scope_opens_from_its_checkpoint(opened, applied):
    with opened(PLAIN) as memory:
        memory.write_many([{"text": "one"}, {"text": "two"}])
    applied.clear()
    assert opened(PLAIN).read("?") == "one\ntwo"
    assert applied == []


def test_a_damaged_checkpoint_is_replayed_over(opened, store):
    with opened(PLAIN) as memory:
        memory.write("one")
    journal = Journal(store)
    assert journal.run("UPDATE checkpoints SET state = ? RETURNING seq", b"damaged")
    journal.close()
    assert opened(PLAIN).read("?") == "one"


def test_a_state_that_cannot_be_saved_is_replayed_with_no_call(opened, server, monkeypatch):
    monkeypatch.setattr(Memory, "checkpoint", lambda self: None)
    with opened() as memory:
        memory.write("one")
        memory.read("?")
    server.calls.clear()
    assert opened().read("?") == "one"
    assert server.calls == []


def test_many_scopes_share_few_processes(opened, applied):
    memory = opened(PLAIN, max_open_scopes=2)
    for user in range(6):
        memory.write(f"note {user}", user)
    memory._parts.follower.wait(None)
    assert [memory.read("?", user) for user in range(6)] == [f"note {user}" for user in range(6)]
    applied.clear()
    assert [memory.read("?", user) for user in range(6)] == [f"note {user}" for user in range(6)]
    assert applied == []
    assert len(memory._parts.scopes) == 2


def test_a_refused_write_keeps_the_open_scope(opened, applied):
    memory = opened(PLAIN)
    memory.write("one", id=1)
    memory.read("?")
    with pytest.raises(DuplicateEpisode):
        memory.write("again", id="1")
    assert memory.read("?") == "one"
    assert applied == ["one"]


def test_an_episode_that_the_program_cannot_survive_is_left_out(opened, caplog):
    greedy = PLAIN.replace("append(raw_text)", "append(raw_text * 10**11 if raw_text == 'huge' else raw_text)")
    memory = opened(greedy)
    memory.write_many([{"text": text} for text in ("one", "huge", "two")])
    assert memory.read("?") == "one\ntwo"
    assert "left out" in caplog.text
    assert "overran" in memory.recall("?").degraded
    assert len(memory.episodes()) == 3


@on_sqlite
@pytest.mark.parametrize("name", sorted(catalogue.builtin_sources()))
def test_a_built_in_program_reads_the_same_live_from_a_checkpoint_and_replayed(name, opened, store, monkeypatch):
    monkeypatch.setattr("mstar_runtime.serving.models.reranker_for", lambda *choice: None)
    source, question = catalogue.builtin_sources()[name], "Where is the kettle?"
    with opened(source) as memory:
        for day, thing in enumerate(("kettle", "ladder", "violin"), 1):
            memory.write(f"The {thing} is in room {day}.", id=thing, time=f"2026-01-0{day}", outcome="success")
        memory.read(question)
    with opened(source) as resumed:
        resumed.write("The kettle moved to the shed.", time="2026-01-05", outcome="failure")
        resumed.forget(episode="ladder") if "def delete" in source else None
        resumed.read(question)
        without_checkpoints(store)
        with opened(source) as replayed, replayed._parts.scopes.open("default") as live:
            live.catch_up()
            asking = replayed._begin(question, "default", None)
            expected = live.peek(asking, replayed._parts.reader._query(asking))
        assert resumed.read(question) == expected.context
