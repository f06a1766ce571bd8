"""A restored memory behaves as one that was replayed, or else there is no checkpoint."""

from datetime import datetime, timedelta

import pytest

from mstar_runtime.contract import CEILING, Episode, Limits
from mstar_runtime.memory import Memory
from programs.catalogue import builtin_sources
from tests.runtime.memories import ask, models_that_record, program

TOWNS = ["York", "Leeds", "Bath", "Hull", "Ely"]
EPISODES = [
    Episode(
        f"e{n}",
        f"Ana: The task is to send parcel {n} to {TOWNS[n % 5]} today.\nBen: It weighs {n * 7} kilos.",
        datetime(2025, 1, 1) + timedelta(days=9 * n),
        ["success", "failure", None][n % 3],
    )
    for n in range(14)
]


def carry_on(memory, requests):
    requests.clear()
    seen = [ask(memory, "Which parcel went to York?"), memory.write(EPISODES[9:]), ask(memory, "What went to Ely?")]
    return seen, memory.consolidations[-1:], memory.snapshot(), sorted(map(repr, requests))


def both_ways(source):
    """What follows nine writes: in a memory never saved, in one that was saved, and in the restored one."""
    models, requests = models_that_record()
    with Memory(source, models) as plain, Memory(source, models) as saved, Memory(source, models) as restored:
        for memory in (plain, saved):
            memory.write(EPISODES[:5])
            ask(memory, "What went to Bath?")
            memory.write(EPISODES[5:9])
        assert restored.restore(saved.checkpoint())
        return [carry_on(memory, requests) for memory in (plain, saved, restored)]


@pytest.mark.parametrize("name", builtin_sources())
def test_every_builtin_program_goes_on_from_a_checkpoint_as_from_a_replay(name):
    plain, saved, restored = both_ways(builtin_sources()[name])
    assert not any(written.outcome.error for written in plain[0][1])
    assert restored == plain
    assert saved == plain


TABLE = "self.db = toolkit.db; self.db.execute('CREATE TABLE t (a)')"
INSERT = "self.db.execute('INSERT INTO t VALUES (?)', [raw_text])"
HOLDERS = {
    "a global": program(top="N = 0", write="global N; N += 1", read="N"),
    "a module's list, by two names": program(top="L = []", init="self.l = L", write="L.append(1)", read="self.l"),
    "a module's sets": program(top="A = {*'qwertyuiop'}; B = {0}", write="B.add(len(B))", read="A, B"),
    "a class's attribute": program(top="class C: n = []", write="C.n.append(1); C.m = len(C.n)", read="C.n, C.m"),
    "a default argument": program(top="def f(seen=[]): seen.append(1); return seen", write="f()", read="f()"),
    "a closure": program(
        top="def make():\n n = 0\n def f():\n  nonlocal n; n += 1; return n\n return f\nf = make()",
        init="self.g = make()",
        write="f(), self.g()",
        read="f(), self.g()",
    ),
    "a lambda": program(
        top="from collections import defaultdict",
        init="self.d = defaultdict(lambda: len(self.d))",
        write="self.d[raw_text]",
        read="self.d.values()",
    ),
    "a sentinel": program(top="NONE = object()", init="self.x = NONE", read="self.x is NONE"),
    "the clock": program(read="self.toolkit.now"),
    "samples and usage": program(
        init="self.said = []",
        write="self.said.append(self.toolkit.llm_completion('again', temperature=1))",
        read="self.said, self.toolkit.usage",
    ),
    "a connection's settings": program(
        top="import sqlite3",
        init=f"{TABLE}; self.db.row_factory = sqlite3.Row; self.cursor = self.db.cursor(); "
        "self.db.create_function('twice', 1, lambda x: 2 * x); self.db.execute('PRAGMA case_sensitive_like = 1')",
        write=INSERT,
        read="dict(self.cursor.execute(\"SELECT twice(count(*)), 'a' LIKE 'A' FROM t\").fetchone()), "
        "self.db.in_transaction",
    ),
    "a database of its own": program(
        top="import sqlite3",
        init=TABLE.replace("toolkit.db", "sqlite3.connect(':memory:', isolation_level=None)"),
        write=INSERT,
        read="self.db.execute('SELECT * FROM t').fetchall(), self.db.in_transaction",
    ),
    "numbers in a collection's metadata": program(
        init="self.c = toolkit.chroma.create_collection('notes', metadata={'hnsw:space': 'cosine'})",
        write="self.c.upsert(ids=[f'{raw_text}{n}' for n in range(60)], documents=[f'{n} {raw_text}' for n in "
        "range(60)], metadatas=[{'x': (len(raw_text) + n) ** 0.37 / 1e7, 'whole': 2.0} for n in range(60)])",
        read="self.c.get(include=['metadatas']), self.c.get(include=['embeddings'])['embeddings'].tolist()",
    ),
    "a collection found by name, and filtered": program(
        write="self.toolkit.chroma.get_or_create_collection('notes').upsert(ids=raw_text[-9:], documents=raw_text, "
        "metadatas={'x': len(raw_text) / 7, 'tags': ['b', 'a']})",
        read="self.toolkit.chroma.get_collection('notes').query(query_texts='York', where={'x': {'$gt': 1}})",
    ),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_state_is_restored_wherever_it_is_held(holder):
    plain, saved, restored = both_ways(HOLDERS[holder])
    assert plain[0][2].outcome.error == ""
    assert restored == plain
    assert saved == plain


UNSAVABLE = {
    "a generator": program(init="self.g = (n for n in range(9))"),
    "a cache": program(top="import functools\n@functools.cache\ndef f(x): return x", write="f(1)"),
    "a set's order": program(init="self.s = set(range(99)); self.s -= set(range(99)) - {7, 64}"),
    "a temporary table": program(init="toolkit.db.execute('CREATE TEMP TABLE t (a)')"),
    "a transaction that may be undone": program(init=TABLE, write=INSERT, read="self.db.rollback()"),
    "a renamed collection": program(init="toolkit.chroma.create_collection('one').modify(name='two')"),
    "a Chroma of its own": program(top="import chromadb", init="chromadb.Client().create_collection('one')"),
}


@pytest.mark.parametrize("held", UNSAVABLE)
def test_what_cannot_be_restored_exactly_gives_no_checkpoint_and_the_memory_goes_on(held):
    with Memory(UNSAVABLE[held], models_that_record()[0]) as memory:
        memory.write(EPISODES[:1])
        assert memory.checkpoint() is None
        assert ask(memory, "Well?").outcome.error == ""


def test_a_checkpoint_that_is_damaged_or_anothers_is_refused():
    source, models = HOLDERS["a global"], models_that_record()[0]
    with Memory(source, models) as memory:
        data = memory.checkpoint()
    for other, ceiling, given in [
        (source, CEILING, data[:-1]),
        (source, CEILING, b""),
        (source.replace("N += 1", "N += 2"), CEILING, data),
        (source, Limits(read_chars=9), data),
    ]:
        with Memory(other, models, ceiling) as memory:
            assert not memory.restore(given)


def test_a_restored_search_does_not_start_chromas_core():
    source = program(
        init="self.c = toolkit.chroma.create_collection('notes')",
        write="self.c.add(ids=self.toolkit.episode.id, documents=raw_text)",
        read="self.c.query(query_texts='Ely', n_results=1)['ids'], 'core' in vars(self.c._client.bindings)",
    )
    assert both_ways(source)[2][0][2].context.endswith("False)")
