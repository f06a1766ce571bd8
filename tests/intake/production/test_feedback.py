import shutil
import socket
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmarks.models import Upload
from formats.records import DataError
from intake.production import stores
from tests.production import append, texts, waiting
from tests.runtime.serving.stores import PLAIN

pytestmark = pytest.mark.database

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_a_store_in_use_gives_episodes_cases_and_drafts_once(world, serve, store):
    memory = serve(store)
    memory.write("The warehouse is in York.", "acme", time="2026-03-01")
    memory.feedback(memory.recall("Where is it?", "acme", now="2026-03-02T10:00+02:00").id, answer="Leeds")
    memory.feedback(memory.recall("Who runs it?", "acme").id, helpful=False)
    memory.feedback(memory.recall("Is it open?", "acme").id, helpful=True)
    first, second = append(world, store), append(world, store)
    case = first.dataset.cases.get().record
    assert texts(first.dataset) == ["The warehouse is in York."]
    assert (case.question, case.answer, case.origin) == ("Where is it?", "Leeds", "feedback in production")
    assert (case.time, case.utc_offset) == (datetime(2026, 3, 2, 8), 120)
    assert case.extra["reported"] is True
    assert waiting() == ["Who runs it?"]
    assert "may hold the answer" not in " ".join(first.warnings)
    assert second.dataset == first.dataset
    assert second.report()["added"] == {"episodes": 0, "cases": 0, "drafts": 0}


def write_undated(memory, text):
    """As earlier releases stored an episode with no time."""
    memory._journal.append("default", "write", {"text": text, "time": None, "outcome": None}, text)
    return text


def test_a_case_does_not_see_an_undated_episode_written_after_its_recall(world, serve, tmp_path):
    memory = serve(store := tmp_path / "memory.db")
    write_undated(memory, "The warehouse is in York.")
    recall = memory.recall("Where is the warehouse?")
    write_undated(memory, "No, the warehouse is in Leeds.")
    append(world, store)
    memory.feedback(recall.id, answer="Leeds")
    result = world.evaluate(PLAIN, append(world, store).dataset).results.get()
    assert result.trace["context"] == "The warehouse is in York."


@pytest.mark.parametrize("appended_before", [False, True])
def test_an_update_after_a_recall_hides_no_earlier_episode_and_is_noted(world, serve, tmp_path, appended_before):
    memory = serve(store := tmp_path / "memory.db")
    first = write_undated(memory, "The warehouse is in York.")
    write_undated(memory, "Dana has the key.")
    recall = memory.recall("Who has the key?")
    if appended_before:
        append(world, store)
    memory.update(first, "The warehouse is in Leeds.")
    write_undated(memory, "I said that it is Dana.")
    memory.feedback(recall.id, answer="Dana")
    loaded = append(world, store)
    context = world.evaluate(PLAIN, loaded.dataset).results.get().trace["context"]
    assert "Dana has the key." in context
    assert "I said" not in context
    assert "1 question sees an episode that was updated" in " ".join(loaded.warnings)


def test_a_backdated_episode_does_not_let_in_the_undated_one_after_it(world, serve, tmp_path):
    memory = serve(store := tmp_path / "memory.db")
    recall = memory.recall("Where is the warehouse?")
    memory.write("The warehouse is in York.", time="2020-01-01")
    write_undated(memory, "No, the warehouse is in Leeds.")
    memory.feedback(recall.id, answer="Leeds")
    result = world.evaluate(PLAIN, append(world, store).dataset).results.get()
    assert "Leeds" not in result.trace["context"]


def test_feedback_given_again_takes_the_place_of_the_first(world, serve, tmp_path):
    memory = serve(store := tmp_path / "memory.db")
    memory.write("The warehouse is in York.")
    memory.feedback(recall := memory.recall("Where?").id, answer="Leds")
    append(world, store)
    memory.feedback(recall, answer="Leeds")
    assert append(world, store).dataset.cases.get().answer == "Leeds"


def test_an_update_changes_the_next_version_only(world, serve, tmp_path):
    memory = serve(store := tmp_path / "memory.db")
    episode = memory.write("It is in York.")
    first = append(world, store).dataset
    memory.update(episode, "It is in Leeds.")
    assert texts(append(world, store).dataset) == ["It is in Leeds."]
    assert texts(first) == ["It is in York."]


@pytest.mark.parametrize("name", ["journal-1.db", "journal-2.db"])
def test_a_released_store_is_read_and_left_as_it_was(world, tmp_path, name):
    (folder := tmp_path / "served").mkdir()
    store = Path(shutil.copy(FIXTURES / name, folder))
    assert append(world, store).episodes > 0
    assert store.read_bytes() == (FIXTURES / name).read_bytes()
    assert list(folder.iterdir()) == [store]


def test_a_store_is_read_while_a_writer_holds_its_lock(world, serve, tmp_path):
    serve(store := tmp_path / "memory.db").write("It is in York.")
    with closing(sqlite3.connect(store)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert append(world, store).episodes == 1


def test_a_store_is_uploaded_with_its_log(world, serve, tmp_path):
    serve(tmp_path / "memory.db").write("It is in York.")
    client = world.client()
    files = [SimpleUploadedFile(name, (tmp_path / name).read_bytes()) for name in ("memory.db", "memory.db-wal")]
    client.post(client.post("/uploads/", {"files": files}).url, {"name": "houses", "mode": "append", "import": ""})
    world.drain()
    assert texts(Upload.objects.get().dataset) == ["It is in York."]


def test_a_store_in_use_that_comes_alone_asks_for_its_log(world, serve, tmp_path):
    serve(tmp_path / "memory.db").write("It is in York.")
    alone = SimpleUploadedFile("memory.db", (tmp_path / "memory.db").read_bytes())
    assert "newest writes in memory.db-wal" in world.client().post("/uploads/", {"files": [alone]}, follow=True).text


def test_another_programs_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    with pytest.raises(DataError, match="not a served memory's store"):
        stores.at([str(tmp_path / "shop.db")])


def test_a_store_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "cut.db").write_bytes((FIXTURES / "journal-2.db").read_bytes()[:3000])
    with pytest.raises(DataError, match=r"cut\.db cannot be read"):
        stores.at([str(tmp_path / "cut.db")])


@pytest.mark.parametrize("start", ["postgresql://me:hunter2", "postgresql://me:hunter2%zz", "mysql://me:hunter2"])
def test_no_message_shows_the_password(start):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(DataError) as refusal:
            stores.at([f"{start}@127.0.0.1:{unheard.getsockname()[1]}/memory"])
    assert "hunter2" not in str(refusal.value)
