import json
import tomllib
from pathlib import Path
from types import SimpleNamespace

import chromadb
import numpy as np
import pytest
from chromadb.api.types import DefaultEmbeddingFunction
from chromadb.config import Settings

from mstar_runtime.sandbox import Sandbox
from mstar_runtime.serving.scored import ScoredWith
from programs.export import dependencies
from tests.installation import ROOT
from tests.runtime.sandbox import chroma_operations
from tests.runtime.sandbox.test_sandbox import echo, read, reading

STEPS = 250


@pytest.fixture
def plain_client(monkeypatch):
    def embed(self, input):  # noqa: A002
        return [np.array(each, np.float32) for each in chroma_operations.embed(input)]

    monkeypatch.setattr(DefaultEmbeddingFunction, "__call__", embed)
    client = chromadb.EphemeralClient(Settings(anonymized_telemetry=False, allow_reset=True))
    yield client
    client.reset()


def in_sandbox(seed):
    body = f"import json\nreturn json.dumps(run(self.toolkit.chroma, {seed}, {STEPS}))"
    source = reading(body, Path(chroma_operations.__file__).read_text())
    with Sandbox(source, complete=echo, embedder=SimpleNamespace(embed=chroma_operations.embed)) as box:
        [outcome] = box.read([{}])
    assert not outcome.error, outcome.error
    return json.loads(outcome.text)


def roughly(value):
    if isinstance(value, dict):
        return {key: roughly(each) for key, each in value.items()}
    if isinstance(value, list):
        return [roughly(each) for each in value]
    return pytest.approx(value, abs=1e-4, nan_ok=True) if isinstance(value, float) else value


@pytest.mark.parametrize("seed", range(6))
def test_random_operations_agree_with_a_plain_chroma(plain_client, seed):
    """With other seeds, the plain one's approximate search can miss a record that our exact one finds."""
    expected = json.loads(json.dumps(chroma_operations.run(plain_client, seed, STEPS)))
    for (asked, ours), (_, theirs) in zip(in_sandbox(seed), expected, strict=True):
        assert ours == roughly(theirs), asked


@pytest.mark.parametrize("seed", range(3))
def test_a_collection_that_is_held_back_from_the_core_agrees_too(plain_client, seed):
    top = Path(chroma_operations.__file__).read_text()
    expected = json.loads(json.dumps(chroma_operations.simple(plain_client, seed)))
    body = f"""import json
results = simple(self.toolkit.chroma, {seed})
assert all(shelf.held for shelf in self.toolkit.chroma._server.bindings._shelves.values())
return json.dumps(results)"""
    with Sandbox(reading(body, top), complete=echo, embedder=SimpleNamespace(embed=chroma_operations.embed)) as box:
        [outcome] = box.read([{}])
    assert not outcome.error
    assert json.loads(outcome.text) == roughly(expected)


def test_a_refused_record_raises_from_its_own_add_and_the_rest_stay():
    body = """c = self.toolkit.chroma.create_collection('notes')
for key, outcome in [('a', 'won'), ('b', 'lost'), ('c', None), ('d', 'won')]:
    try:
        c.add(ids=[key], documents=[key], metadatas=[{'outcome': outcome}])
    except TypeError:
        self.toolkit.logger.debug(key)
return ' '.join(c.get()['ids'])"""
    outcome = read(body)
    assert outcome.logs == ("c",)
    assert outcome.text == "a b d"


def test_records_reach_chromas_core_only_for_a_use_that_needs_it():
    body = """c = self.toolkit.chroma.create_collection('notes')
in_core = lambda: self.toolkit.chroma._server.bindings.core.count(str(c.id), c.tenant, c.database)
for n in range(50):
    c.add(ids=[str(n)], documents=['żółw'], metadatas=[{'n': n, 'ok': True, 'who': ''}])
c.delete(ids=c.query(query_texts='a', n_results=1)['ids'][0])
return f"{c.count()} held, {in_core()} then {len(c.get(where={'ok': True})['ids'])} {in_core()}" """
    assert read(body).text == "49 held, 0 then 49 49"


def test_the_project_and_its_exports_ask_for_the_same_chroma():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [pin] = (each for each in project if each.startswith("chromadb"))
    assert pin in dependencies("toolkit.chroma", ScoredWith())


def test_a_metadatas_keys_come_in_a_fixed_order():
    body = """c = self.toolkit.chroma.create_collection('notes')
c.add(ids='a', documents='a', metadatas=dict.fromkeys('hgfedcba', 1))
return ''.join(c.query(query_texts='a')['metadatas'][0][0])"""
    assert read(body).text == "abcdefgh"


def test_many_collections_all_keep_their_vectors():
    body = """collections = [self.toolkit.chroma.create_collection(f'notes{n}') for n in range(30)]
for key in 'abcd':
    for c in collections:
        c.upsert(ids=key, embeddings=[1.0, 2.0])
    counts = {len(c.get(include=['embeddings'])['embeddings']) for c in collections}
return str(counts)"""
    assert read(body).text == "{4}"


def test_a_deleted_collection_leaves_nothing_to_later_records():
    body = """self.toolkit.chroma.create_collection('old').add(ids='a', documents='a', metadatas={'tags': ['x']})
self.toolkit.chroma.delete_collection('old')
c = self.toolkit.chroma.create_collection('new')
c.add(ids='b', documents='b')
return str(c.get()['metadatas'])"""
    assert read(body).text == "[None]"


def test_a_write_may_have_more_records_than_chroma_takes_at_once():
    body = """
notes = self.toolkit.chroma.create_collection("notes")
ids, vectors = [str(n) for n in range(5_462)], [[n % 74.0, n // 74.0] for n in range(5_462)]
notes.add(ids=ids, embeddings=vectors, documents=ids)
found = notes.query(query_embeddings=vectors[-1:], n_results=1)["documents"]
notes.upsert(ids=ids, embeddings=vectors[::-1], documents=ids)
found += notes.query(query_embeddings=vectors[-1:], n_results=1)["documents"]
notes.delete(ids=ids)
return str([found, notes.count()])
"""
    with Sandbox(reading(body.strip()), complete=echo, embedder=SimpleNamespace(embed=None)) as box:
        [outcome] = box.read([{}])
    assert (outcome.error, outcome.text) == ("", "[[['5461'], ['0']], 0]")
