import random
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mstar_runtime.serving.failures import NotForgotten
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.records import forgetting
from mstar_runtime.serving.running.reading import Reader
from programs import catalogue
from tests.installation import until
from tests.runtime.serving.stores import DELETING, EXTRACTING, PLAIN, STATEFUL, everything_in, on_sqlite


@pytest.mark.parametrize("episode", ["secret", ...])
@pytest.mark.parametrize("source", [EXTRACTING, DELETING, STATEFUL], ids=["rebuilt", "deleting", "stateful"])
def test_it_reaches_queries_checkpoints_recalls_feedback_and_other_handles(opened, store, source, episode):
    with opened(source) as memory:
        recall = memory.recall("Is it xylophone?")
        memory.feedback(recall.id, answer="xylophone")
        memory.write("The kettle is blue")
        memory.write("It is xylophone", id="secret", metadata={"word": "xylophone"})
    memory, other = opened(source), opened(source)
    other.answer("What is xylophone?")
    memory.forget(episode=episode)
    assert b"xylophone" not in everything_in(store)
    assert [word in other.read("?") for word in ("xylophone", "kettle")] == [False, episode is not ...]
    other.close()
    assert b"xylophone" not in everything_in(store)
    [record] = memory.export()["forgotten"]
    assert "secret" in record["episodes"]
    assert record["recalls"] == [recall.id]


def test_a_program_with_delete_is_not_rebuilt_in_any_handle(opened, applied):
    memory, other = opened(DELETING), opened(DELETING)
    first, _ = memory.write_many([{"text": "one"}, {"text": "two"}])
    memory.read("?"), other.read("?")
    applied.clear()
    memory.forget(episode=first)
    assert [memory.read("?"), other.read("?")] == ["two", "two"]
    assert applied == []


def test_only_its_own_vector_goes(opened, server, store):
    memory = opened(catalogue.builtin_sources()["vector-search"])
    first, *_ = memory.write_many([{"text": text} for text in ("one", "two", "three")])
    memory.read("which?")
    memory.forget(episode=first)
    with closing(Journal(store)) as journal:
        assert journal.run("SELECT count(*) FROM vectors") == [(2,)]


def test_a_reply_that_was_on_its_way_is_not_stored(opened, answering, server, store):
    answering.clear()
    memory = opened()
    episode = memory.write("xylophone")
    until(lambda: server.calls)
    opened().forget(episode=episode)
    answering.set()
    memory.close()
    assert b"xylophone" not in everything_in(store)


def test_a_handle_that_has_not_heard_saves_no_checkpoint(opened, store):
    stale = opened(PLAIN)
    episode = stale.write("xylophone")
    stale.read("?")
    opened(PLAIN).forget(episode=episode)
    stale.close()
    with closing(Journal(store)) as journal:
        assert journal.run("SELECT seq FROM checkpoints") == []


def test_an_episodes_id_is_not_taken_for_a_scope(opened):
    memory = opened(PLAIN)
    episode = memory.write("one", "acme")
    with pytest.raises(ValueError, match="is an episode, not a scope"):
        memory.forget(episode)
    with pytest.raises(KeyError):
        memory.forget("acme", "unknown")
    memory.forget("nobody")


@on_sqlite
def test_a_reader_that_holds_the_log_is_reported_and_a_second_call_finishes(opened, store, monkeypatch):
    monkeypatch.setattr("mstar_runtime.serving.journal.SCRUB_SECONDS", 0)
    memory = opened(PLAIN)
    episode = memory.write("xylophone")
    with closing(sqlite3.connect(store, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM events")
        with pytest.raises(NotForgotten):
            memory.forget(episode=episode)
        assert memory.read("?") == ""
    memory.forget(episode=episode)
    assert b"xylophone" not in everything_in(store)


def test_no_copy_is_left_where_sqlite_moved_a_row(tmp_path):
    draw = random.Random(1)
    with closing(Journal(tmp_path / "memory.db")) as journal:
        texts = [f"secret{n}x" + "y" * draw.randrange(draw.choice([40, 400, 1500])) for n in range(3000)]
        journal.write([("a", str(n), {"text": text}) for n, text in enumerate(texts)])
        gone = draw.sample(range(3000), 2300)
        with journal.database.transaction() as run:
            for n in gone:
                run("DELETE FROM events WHERE episode = ?", str(n))
        forgetting.finish(journal, "a", None)
        left = {int(n) for n in re.findall(rb"secret(\d+)x", everything_in(tmp_path / "memory.db"))}
    assert left
    assert not left & set(gone)


@pytest.mark.parametrize("source", [catalogue.builtin_sources()["vector-search"], STATEFUL], ids=["peek", "stateful"])
def test_a_read_that_a_forgetting_overtook_stores_nothing(opened, store, source, monkeypatch):
    memory, other, query = opened(source), opened(source), Reader._query
    first, _ = memory.write_many([{"text": "one"}, {"text": "two"}])

    def overtaken(reader, asking):
        other.forget(episode=first)
        return query(reader, asking)

    monkeypatch.setattr(Reader, "_query", overtaken)
    assert "two" in memory.recall("Is it xylophone?").text
    memory.close()
    assert b"xylophone" not in everything_in(store)
    with closing(Journal(store)) as journal:
        assert journal.run("SELECT key FROM vectors WHERE expires IS NOT NULL") == []


def test_episodes_that_wait_for_the_model_are_not_sent_once_forgotten(opened, answering, server, monkeypatch):
    monkeypatch.setenv("MSTAR_CONCURRENCY", "1")
    answering.clear()
    memory = opened()
    memory.write_many([{"text": text} for text in ("one", "xylophone")])
    until(lambda: server.calls)
    memory.forget()
    answering.set()
    memory.close()
    assert not any("xylophone" in call.text for call in server.calls)


def test_a_read_that_waited_for_a_forgotten_episode_gives_the_others(opened, answering, server, monkeypatch):
    monkeypatch.setenv("MSTAR_CONCURRENCY", "1")
    answering.clear()
    memory = opened(EXTRACTING + "VERBATIM_QUERY = True\n")
    _, second = memory.write_many([{"text": text} for text in ("one", "xylophone")])
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(memory.read, "?")
        until(lambda: any(slot.live.pending for slot in list(memory._parts.scopes._slots.values())))
        opened().forget(episode=second)
        answering.set()
        assert reading.result() == "one"


def test_a_numbered_user_with_nothing_can_be_forgotten_beside_a_numbered_episode(opened, caplog):
    memory = opened(PLAIN)
    memory.write("one", "alice", id=7)
    memory.forget(7)
    assert "is an episode, not a scope" in caplog.text
    assert "alice" not in caplog.text


def test_forgetting_one_of_two_equal_episodes_leaves_every_handle_alike(opened, server):
    memory = opened(DELETING)
    first = memory.write("one")
    memory.read("?")
    memory.write("one")
    memory.read("?")
    server.respond = lambda call: '{"fact": "another wording", "text": "?"}'
    memory.forget(episode=first)
    assert memory.read("?") == opened(DELETING).read("?")


def test_what_a_read_keeps_undeclared_reaches_no_checkpoint(opened, store):
    source = STATEFUL.replace("STATEFUL_READ = True", "")
    with opened(source, keep_recalls_days=0) as memory:
        memory.write("one")
        memory.read("xylophone")
    assert "xylophone" not in opened(source).read("?")


def test_a_program_that_learns_from_reads_says_that_it_keeps_questions(opened, caplog):
    opened(STATEFUL, keep_recalls_days=0)
    assert "keeps each question" in caplog.text


def test_the_query_of_a_stateful_read_that_left_no_event_goes(opened, store):
    memory = opened(STATEFUL)
    episode = memory.write("one")
    memory._parts.reader._query(memory._begin("Is it xylophone?", "default", None))
    assert b"xylophone" in everything_in(store)
    memory.forget(episode=episode)
    assert b"xylophone" not in everything_in(store)
