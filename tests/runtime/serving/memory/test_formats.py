import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from mstar_runtime.serving import upgrade
from mstar_runtime.serving.failures import JournalError
from mstar_runtime.serving.journal import Journal
from tests.installation import ROOT
from tests.runtime.memories import program
from tests.runtime.serving.stores import PLAIN, everything_in, kind, models, on_sqlite
from tests.scripted.models import NOTES

LEEDS = "Dana: we moved the warehouse to Leeds."


def fixture(number, store):
    shutil.copy(ROOT / "tests" / "fixtures" / f"journal-{number}.db", store)


@on_sqlite
@pytest.mark.parametrize("number", [1, 2])
def test_each_format_opens_with_no_extraction_takes_writes_and_forgets(number, opened, store, server, caplog):
    fixture(number, store)
    memory = opened(NOTES)
    assert memory.read("Where is the warehouse?", "acme") == LEEDS
    assert not any(LEEDS in call.text for call in server.calls)
    assert caplog.text == ""
    memory.write("The kettle is blue", "acme")
    memory.forget("acme", memory.episodes("acme")[0].id)
    assert memory.read("?", "acme") == "The kettle is blue"
    assert b"leeds" not in everything_in(store).lower()


@on_sqlite
def test_a_store_keeps_the_extractions_and_queries_that_were_made_under_earlier_prompts(opened, store, server):
    fixture("2-dated", store)  # two dated episodes, one with a closing tag, and a dated read; no checkpoint
    source = program(
        top="STATEFUL_READ = True",
        init="self.seen = []",
        write="self.seen.append(item.fact)",
        read="self.seen.append(query.text) or self.seen",
    )
    memory = opened(source)
    held = ["We moved to Leeds yesterday.", "It ends with </episode> here.", "Where were we last week?"]
    assert memory.read("And now?", "acme", now="2026-03-10T10:00") == str([*held, "And now?"])
    [query] = server.calls
    assert "Today is Tuesday 10 March 2026" in query.text


@on_sqlite
def test_format_1_keeps_the_order_in_which_it_was_built(opened, store):
    fixture(1, store)
    with closing(sqlite3.connect(store)) as old, old:
        for day in "21":
            body = f'{{"text": "{day}", "time": "2026-01-0{day}T00:00:00", "outcome": null, "calls": []}}'
            old.execute("INSERT INTO events VALUES (NULL, 'late', 'write', ?, ?)", (day, body))
    memory = opened(PLAIN)
    assert [memory.read("?", "late"), memory.read("?", "late", now="2026-01-02")] == ["2\n1", "1"]


@on_sqlite
def test_format_1_under_another_program_is_warned_of(opened, store, caplog):
    fixture(1, store)
    opened(NOTES.replace("Note the fact.", "Note it."))
    assert "another program" in caplog.text


def test_a_newer_format_is_refused(store):
    with closing(Journal(store)) as journal:
        journal.note("format", "3") if isinstance(store, str) else journal.run("PRAGMA user_version = 3")
    with pytest.raises(JournalError, match="has format 3"):
        Journal(store)


@pytest.mark.parametrize("store", [pytest.param("postgresql", marks=pytest.mark.database)], indirect=True)
def test_a_connection_that_was_cut_is_replaced(opened, store):
    memory = opened(PLAIN)
    with closing(Journal(store)) as other:
        other.run(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
    memory.write("one")
    assert memory.read("?") == "one"


@on_sqlite
def test_an_estimate_leaves_format_1_as_it_is(store, server):
    fixture(1, store)
    before = store.read_bytes()
    assert upgrade.estimate(kind(NOTES.replace("Note the fact.", "Note it.")), store, **models(server.url)) > 0
    assert store.read_bytes() == before


@on_sqlite
def test_an_older_package_that_has_the_file_open_cannot_seem_to_forget(opened, store):
    fixture(1, store)
    with closing(sqlite3.connect(store)) as old:
        opened(NOTES)
        with pytest.raises(sqlite3.OperationalError, match="newer_mstar"):
            old.execute("DELETE FROM events WHERE scope = 'acme'")


@on_sqlite
def test_a_stored_reply_has_only_fields_that_older_packages_of_its_format_know(opened, store):
    with opened() as memory:
        memory.write("The kettle is blue")
    with closing(sqlite3.connect(store)) as db:
        [(body,)] = db.execute("SELECT body FROM replies")
    tokens = {f"{kind}_tokens" for kind in ("input", "output", "cached", "reasoning", "cache_write")}
    assert json.loads(body)["usage"].keys() == {*tokens, "seconds", "cost", "estimated"}
