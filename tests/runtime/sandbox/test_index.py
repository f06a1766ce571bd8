"""`toolkit.index`: exact search by meaning, with no Chroma."""

import random

import numpy as np
import pytest

from mstar_runtime.analysis import needs_vectors_at_each_write, uses_vectors, vector_stores
from mstar_runtime.contract import Episode
from mstar_runtime.errors import TextRefused
from mstar_runtime.sandbox import Sandbox, launcher
from mstar_runtime.sandbox.index import Index
from mstar_runtime.sandbox.postponed import Postponed
from mstar_runtime.serving.scored import ScoredWith
from programs.export import dependencies
from programs.facts import species_of
from programs.trial import vet
from tests.scripted.models import NOTES

PROGRAM = (
    NOTES.partition("class KnowledgeBase")[0]
    + """class KnowledgeBase:
    def __init__(self, toolkit):
        self.toolkit, self.index = toolkit, toolkit.index

    def write(self, item, text):
        self.index.add({self.toolkit.episode.id: text})

    def delete(self, episode_id):
        self.index.delete([episode_id])

    def read(self, query):
        return str(self.toolkit.index.similar("note 1", 3))
"""
)


def vector(text):
    generator = random.Random(text)
    return [generator.uniform(-3, 3) for _ in range(101)]


class Embedder:
    def __init__(self):
        self.calls = []

    def embed(self, texts):
        self.calls.append(texts)
        if "refused" in texts:
            raise TextRefused("The embedder refused a text.")
        return list(map(vector, texts))


def index_of(texts):
    embed = Embedder().embed
    index = Index(embed, Postponed(embed))
    for key, text in texts:
        index.add({key: text})
    return index


def filled(source=PROGRAM, embedder=None):
    sandbox = Sandbox(source, complete=None, embedder=embedder or Embedder())
    for n in range(5):
        assert not sandbox.write(None, Episode(f"e{n}", f"note {n}"), more=n < 4).error
    return sandbox


def test_it_gives_the_cosines_of_the_nearest_texts_best_first():
    index, asked = index_of((n, f"note {n}") for n in range(40)), np.array(vector("question"))
    vectors = [np.array(vector(f"note {n}")) for n in range(40)]
    true = {n: each @ asked / np.linalg.norm(each) / np.linalg.norm(asked) for n, each in enumerate(vectors)}
    best = sorted(true, key=true.get, reverse=True)
    assert index.similar("question") == pytest.approx(true, abs=1e-3)
    assert list(index.similar("question", 5)) == best[:5]
    assert list(index.similar("question", 2, keys=[best[9], "absent", best[3], best[3], best[7]])) == [best[3], best[7]]
    assert index.similar("question", 0) == index.similar("question", keys=["absent"]) == index_of([]).similar("a") == {}


def test_the_order_of_adding_replacing_and_deleting_leaves_no_trace():
    texts = [(key, f"note {n % 3}") for n, key in enumerate([*range(30), "a", "b", "c"])]
    other = index_of([(7, "old"), ("gone", "note 0"), *random.Random(0).sample(texts, len(texts))])
    other.delete(["gone", "never there"])
    assert list(other.similar("note 0").items()) == list(index_of(texts).similar("note 0").items())
    assert list(other.similar("note 0", 3)) == ["a", 27, 24]


@pytest.mark.parametrize(
    "use", ["add(['a'])", "add({1: 2})", "add({1.5: 'a'})", "delete('e1')", "delete(1)", "similar('a', -1)"]
)
def test_a_wrong_argument_is_named(use):
    with pytest.raises(TypeError, match=rf"index\.{use.partition('(')[0]} takes"):
        eval(f"index.{use}", {"index": index_of([])})


def test_writes_are_embedded_together_and_chroma_is_never_imported(monkeypatch):
    monkeypatch.setattr(launcher, "_server", None)
    source = PROGRAM.replace("return str(", "import sys; return str('chro' + 'madb' in sys.modules) + str(")
    with filled(source, embedder := Embedder()) as sandbox:
        assert embedder.calls == [[f"note {n}" for n in range(5)]]
        assert sandbox.read([None])[0].text.startswith("False{'e1': ")
    launcher._server._control.close()
    launcher._server.process.wait()


def test_a_checkpoint_gives_the_same_cosines_and_holds_nothing_that_was_deleted():
    with filled() as first, Sandbox(PROGRAM, complete=None, embedder=Embedder()) as second:
        first.delete("e4")
        saved = first.checkpoint()
        assert b"note 3" in saved
        assert b"note 4" not in saved
        assert np.float16(vector("note 4") / np.linalg.norm(vector("note 4")))[:4].tobytes() not in saved
        assert second.restore(saved)
        for sandbox in (first, second):
            sandbox.write(None, Episode("e5", "note 1"))
        assert second.read([None]) == first.read([None])
        assert second.read([None])[0].text.startswith("{'e5': ")
        [store] = second.snapshot()
    assert (store.kind, store.total, store.rows[0]) == ("index", 5, ("e0", "note 0"))


def test_a_refused_text_leaves_the_index_as_it_was():
    source = PROGRAM + "\n    def consolidate(self):\n        self.index.add({'e1': 'refused', 'new': 'fine'})\n"
    with filled(source) as sandbox:
        before = sandbox.snapshot()
        assert "refused a text" in sandbox.consolidate().error
        assert sandbox.snapshot() == before
        with pytest.raises(TextRefused):
            sandbox.write(None, Episode("e9", "refused"))


def test_the_trial_run_finds_a_delete_that_leaves_the_index_alone():
    assert not vet(PROGRAM).error
    assert "After `delete`" in vet(PROGRAM.replace("self.index.delete([episode_id])", "pass")).error


def test_the_source_shows_that_a_program_uses_the_index():
    assert vector_stores(PROGRAM) == vector_stores("kit.index.add({})") == ("index",)
    assert not uses_vectors("self.index = {}; self.index.get(words.index('a'))  # toolkit.index")
    assert not needs_vectors_at_each_write(PROGRAM)
    assert needs_vectors_at_each_write(PROGRAM.replace("self.index.add(", "self.index.similar("))
    assert species_of(PROGRAM).stores == ("vectors",)
    needed = dependencies(PROGRAM, ScoredWith(agent="hosted", embedder="hosted"))
    assert "numpy" in needed
    assert not any(name.startswith(("chromadb", "onnx")) for name in needed)
