"""Served memories on each kind of store."""

import os
import threading
import uuid
from contextlib import ExitStack

import pytest

from mstar_runtime.memory import ProgramMemory
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.memory import ServedMemory
from mstar_runtime.serving.scored import ScoredWith
from tests.needs import lacking
from tests.scripted.models import NOTES

EXTRACTING = NOTES.replace("KEEP = 3", "KEEP = 1000")
PLAIN = EXTRACTING.replace("item.fact", "raw_text").replace("        self.toolkit.logger.debug(query.text)\n", "")
STATEFUL = EXTRACTING.replace("self.toolkit.logger.debug", "self.notes.append") + "STATEFUL_READ = True\n"
DELETING = (
    EXTRACTING.replace("self.notes = []", "self.notes = {}")
    .replace("self.notes.append(item.fact)", "self.notes[self.toolkit.episode.id] = item.fact")
    .replace("self.notes[-KEEP:])", "self.notes.values())")
    .replace("self.toolkit.logger.debug(query.text)", "[self.toolkit.cite(key) for key in self.notes], query.text")
    + "\n    def delete(self, episode_id):\n        del self.notes[episode_id]\n"
)


class Lenient(ServedMemory):
    """Lets tests that are not about scopes leave `scope` out."""

    def _scope(self, given):
        return super()._scope("default" if given is ... else given)


def kind(source, base=Lenient):
    return type("Memory", (base,), {"source": source, "scored": ScoredWith()})


def models(url):
    return {"model": "agent", "base_url": url, "api_key": "", "embedding_model": "embedder"}


def everything_in(store):
    """The bytes of a SQLite store's files, or the rows of a PostgreSQL one."""
    if not isinstance(store, str):
        return b"".join(path.read_bytes() for path in store.parent.glob(f"{store.name}*"))
    journal = Journal(store)
    tables = [name for (name,) in journal.run("SELECT tablename FROM pg_tables WHERE schemaname = 'mstar_memory'")]
    rows = [journal.run(f"SELECT * FROM {table}") for table in tables]
    journal.close()
    return repr(rows).encode()


def without_checkpoints(store):
    journal = Journal(store)
    journal.run("DELETE FROM checkpoints")
    journal.close()


def as_it_stands(memory, question, scope="default"):
    """What a read would give, and all that the program holds. Unlike a read, it leaves no event."""
    asking = memory._begin(question, scope, None)
    with memory._parts.scopes.open(scope) as live:
        live.settle()
        held = live._running.snapshot()
        return live.peek(asking, memory._parts.reader._query(asking)).context, held


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.database)])
def store(request, tmp_path):
    if request.param == "sqlite":
        yield tmp_path / "memory.db"
        return
    if not (url := os.environ.get("MSTAR_TEST_DATABASE_URL")):
        leave = lacking if request.config.option.markexpr == "database" else pytest.skip  # CI's pass on PostgreSQL
        leave("it is run beside PostgreSQL: python -m tests.servers pytest -m database")
    import psycopg

    name = f"journal_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield f"{url.rpartition('/')[0]}/{name}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


@pytest.fixture
def opened(store, server):
    with ExitStack() as stack:
        yield lambda source=EXTRACTING, **options: stack.enter_context(
            kind(source)(store, **models(server.url) | options)
        )


@pytest.fixture
def applied(monkeypatch):
    """The text of each episode that a program is given."""
    texts, write = [], ProgramMemory.write

    def noting(self, episodes, items):
        texts.extend(episode.text for episode in episodes)
        return write(self, episodes, items)

    monkeypatch.setattr(ProgramMemory, "write", noting)
    return texts


@pytest.fixture
def answering(opened, server):
    """While it is cleared, the chat model holds back its replies."""
    event, respond = threading.Event(), server.respond
    event.set()
    server.respond = lambda call: event.wait(60) and respond(call)
    yield event
    event.set()
