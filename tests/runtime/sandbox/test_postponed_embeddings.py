"""A program cannot tell that the embeddings of its writes were sent together."""

import pytest

from mstar_runtime.contract import Episode
from mstar_runtime.sandbox import Sandbox
from tests.scripted.bodies import embedding
from tests.scripted.models import NOTES

PROGRAM = (
    NOTES.partition("class KnowledgeBase")[0]
    + """class KnowledgeBase:
    def __init__(self, toolkit):
        self.chroma, self.index, self.seen = toolkit.chroma, toolkit.chroma.create_collection("notes"), []

    def write(self, item, text):
        about = {"text": text}
        self.index.add(ids=[text], documents=[text], metadatas=[about])
        about["text"] = "changed"
        if text in ("note2", "note4"):
            THEN

    def read(self, query):
        return str([self.seen, self.index.get(include=["documents", "metadatas", "embeddings"])])
"""
)


class Counting:
    def __init__(self):
        self.calls = 0

    def embed(self, texts):
        self.calls += 1
        return list(map(embedding, texts))


def outcomes(source, *, together):
    with Sandbox(source, complete=None, embedder=(embedder := Counting())) as sandbox:
        written = [sandbox.write(None, Episode(str(n), f"note{n}"), more=together and n < 4) for n in range(5)]
        return embedder.calls, [*written, *sandbox.read([None])]


@pytest.mark.parametrize(
    "then",
    [
        "pass",
        "raise ValueError('after the add')",
        "self.seen.append(self.index.count())",
        "self.seen.append(self.index.query(query_texts=[text], n_results=1)['ids'])",
        "self.index.delete(ids=['note1'])",
        "self.index.add(ids='note1', documents='another text')",
        "self.index.add(ids=['a', 'a'], documents=['x', 'y'])",
        "self.index.add(ids=['a'], documents=['x'], metadatas=[{'#id': 1}])",
        "self.chroma.delete_collection('notes'); self.index = self.chroma.create_collection('notes')",
    ],
)
def test_the_outcomes_are_the_same_in_fewer_calls(then):
    source = PROGRAM.replace("THEN", then)
    (calls, apart), (fewer, together) = (outcomes(source, together=each) for each in (False, True))
    assert together == apart
    assert together[-1].text
    assert fewer < calls
