import asyncio
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mstar_runtime.chat import Message
from mstar_runtime.sandbox import launcher
from mstar_runtime.serving.failures import JournalError
from programs import catalogue
from tests.installation import until
from tests.runtime.serving.stores import EXTRACTING, PLAIN, STATEFUL, everything_in, on_sqlite

ENRICHING = PLAIN.replace(
    "self.notes.append(raw_text)",
    "self.notes.append(self.toolkit.llm_completion([{'role': 'user', 'content': ' '.join([*self.seen, raw_text])}]))\n"
    "        self.seen.append(raw_text)",
).replace("self.notes = []", "self.notes, self.seen = [], []")


def test_a_recall_with_no_timeout_has_one(opened, answering, monkeypatch):
    monkeypatch.setattr("mstar_runtime.serving.memory.RECALL_SECONDS", 0.3)
    answering.clear()
    memory = opened()
    memory.write("The kettle is blue")
    recall = memory.recall("Which kettle?")
    assert (recall.text, bool(recall.degraded)) == ("The kettle is blue", True)


def test_stuck_async_recalls_leave_writes_the_loops_threads(opened, answering, server):
    async def scenario():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        stuck = asyncio.ensure_future(memory.arecall("?"))
        await asyncio.sleep(0)
        await memory.awrite("one")
        assert not stuck.done()
        stuck.cancel()

    answering.clear()
    memory = opened()
    asyncio.run(scenario())


@pytest.mark.parametrize("change", ["forget", "update"])
def test_a_change_waits_for_no_model_and_only_replies_that_saw_the_text_are_paid_for(
    opened, answering, server, store, change
):
    memory = opened(ENRICHING)
    memory.write_many([{"text": text, "id": n} for n, text in enumerate(["one", "two", "xylophone", "four"])])
    memory.read("?")
    server.calls.clear()
    answering.clear()
    memory.forget(episode=2) if change == "forget" else memory.update(2, "three")
    assert b"xylophone" not in everything_in(store)
    until(lambda: server.calls)
    assert len(server.calls) == 1
    answering.set()
    memory.read("?")
    memory.close()
    assert len(server.calls) == (1 if change == "forget" else 2)
    assert b"xylophone" not in everything_in(store)
    assert not memory._parts.program.evicted


@on_sqlite
def test_behind_a_writer_a_recall_answers_and_says_that_it_is_not_recorded(opened, store):
    memory = opened(PLAIN)
    memory.write("The kettle is blue")
    memory.read("?")
    with closing(sqlite3.connect(store, isolation_level=None)) as writer, ThreadPoolExecutor() as pool:
        writer.execute("BEGIN IMMEDIATE")
        waiting = pool.submit(memory.write, "The ladder is tall")
        recall = memory.recall("Which kettle?", timeout=1)
        assert not waiting.done()
        writer.execute("ROLLBACK")
    assert (recall.text, "not recorded" in recall.degraded) == ("The kettle is blue", True)
    assert len(memory.episodes()) == 2


def test_a_closed_memory_refuses_a_recall(opened):
    memory = opened(PLAIN)
    memory.close()
    with pytest.raises(JournalError, match="closed"):
        memory.recall("?")


def test_a_silent_store_gives_an_empty_recall(opened, monkeypatch):
    memory, speaking = opened(PLAIN), threading.Event()
    monkeypatch.setattr(memory._journal, "run", lambda *statement: speaking.wait(60))
    recall = memory.recall("?", timeout=0)
    speaking.set()
    assert (recall.text, "store did not answer" in recall.degraded) == ("", True)


@on_sqlite
@pytest.mark.parametrize(
    ("source", "whole"),
    [(EXTRACTING, True), (catalogue.builtin_sources()["vector-search"], True), (STATEFUL, False)],
    ids=["queries", "vectors", "stateful"],
)
def test_on_a_full_disk_a_recall_answers_and_the_check_fails(opened, source, whole):
    memory = opened(source)
    memory.write("The kettle is blue")
    memory.read("?")
    memory._journal.run("VACUUM")
    memory._journal.run("PRAGMA max_page_count = 1")
    recall = memory.recall("Which kettle?")
    assert "The kettle is blue" in recall.text
    assert "not recorded" in recall.degraded
    assert recall.degraded.startswith("The recall was not recorded") == whole
    with pytest.raises(JournalError, match="full"):
        memory.check()
    memory._journal.run("PRAGMA max_page_count = 1000000")
    memory.check()
    assert not memory.recall("Which kettle?").degraded


@on_sqlite
def test_a_killed_fork_server_is_survived(opened):
    memory = opened(PLAIN, max_open_scopes=2)
    for scope in "abc":
        memory.write(f"note {scope}", scope)
        memory.read("?", scope)
    process = launcher._running_server().process
    process.kill()
    process.wait()
    assert memory.forget("c")
    memory.write("note d", "d")
    recalls = [memory.recall("?", scope) for scope in "adb"]
    assert [(each.text, each.degraded) for each in recalls] == [(f"note {scope}", "") for scope in "adb"]


def test_a_long_chats_recall_keeps_its_system_message_and_its_last_turns(opened):
    memory = opened(PLAIN)
    chat = [{"role": "system", "content": "Be brief."}]
    chat += [{"role": ("user", "assistant")[n % 2], "content": f"{n} " + "word " * 120} for n in range(401)]
    memory.recall(chat)
    memory.recall(chat[:4])
    long, short = memory.export()["recalls"]
    assert len(json.dumps(long)) < 10_000
    assert [Message.from_json(long["earlier"][n]).content.split()[0] for n in (0, -2, -1)] == ["Be", "398", "399"]
    assert (long["question"].split()[0], len(short["earlier"])) == ("400", 3)
