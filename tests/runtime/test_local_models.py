import socket

import pytest

from mstar_runtime.chat import Message, Request
from mstar_runtime.errors import Unavailable
from mstar_runtime.local import downloads
from mstar_runtime.local.embedder import MiniLM
from mstar_runtime.local.reader import builtin_reader
from mstar_runtime.local.vector_cache import CachedEmbedder
from programs import catalogue
from providers.choices import Cast
from providers.choices import builtin_reader as reader_choice


@pytest.mark.models
def test_the_embedder_finds_meaning_whatever_the_batch():
    dog, puppy, tax = MiniLM().embed(["a dog barks", "the puppy is noisy", "quarterly tax return"])
    assert sum(a * b for a, b in zip(dog, puppy, strict=True)) > 0.3 + sum(a * b for a, b in zip(dog, tax, strict=True))
    assert MiniLM().embed(["a dog barks"]) == [dog]


@pytest.mark.models
def test_the_reader_reads():
    prompt = "Dana: we moved the warehouse to Leeds.\n\nQuestion: Where is the warehouse?\nAnswer:"
    assert builtin_reader().send(Request((Message("user", prompt),), "answer")).text == "Leeds"


@pytest.mark.models
def test_vector_search_beats_no_memory_on_the_sample_with_no_key(world):
    from benchmarks.data import datasets

    sample, cast = datasets.find_stored(world.team, "sample"), Cast(reader_choice(world.team))
    indexed, blind = (
        world.evaluate(catalogue.builtin(world.team, name), sample, split="static", cast=cast, cases=12)
        for name in ("vector-search", "no-memory")
    )
    assert indexed.score > blind.score + 0.1
    assert world.server.calls == []


def test_a_vector_is_computed_once_even_across_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("MSTAR_MODELS", str(tmp_path))
    asked = []

    class Counting:
        def embed(self, texts):
            asked.extend(texts)
            return [[float(len(text))] for text in texts]

    assert CachedEmbedder(Counting(), "m").embed(["a", "bb", "a"]) == [[1], [2], [1]]
    assert CachedEmbedder(Counting(), "m").embed(["bb", "ccc"]) == [[2], [3]]
    assert asked == ["a", "bb", "ccc"]


def test_with_no_network_the_missing_model_is_named(tmp_path, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MSTAR_MODELS", str(tmp_path))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(Unavailable, match=r"all-MiniLM-L6-v2 \(91 MB\) is not on this machine"):
            downloads.fetch(downloads.EMBEDDER)
    assert not any(state.ready or state.downloading for state in downloads.model_states())
