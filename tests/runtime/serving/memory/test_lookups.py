"""A served memory that looks things up."""

import json

import pytest

from mstar_runtime.serving.running import lookups
from mstar_runtime.serving.scored import ScoredWith
from tests.runtime.serving.stores import everything_in, kind, models, without_checkpoints
from tests.scripted.models import LEAN
from tests.scripted.source import LOOKING

ON_WRITING = LEAN.replace("self.notes.append(raw_text)", 'self.notes += self.toolkit.lookup("wiki", raw_text)')
STATEFUL = LOOKING + "STATEFUL_READ = True\n"


@pytest.fixture
def clock(monkeypatch):
    clock = type("Clock", (), {"now": 7_200, "time": lambda self: self.now})()
    monkeypatch.setattr(lookups, "time", clock)
    return clock


@pytest.fixture
def serve(wiki, server, store, monkeypatch):
    monkeypatch.setenv("MSTAR_SOURCES", json.dumps({"wiki": wiki.address}))
    return lambda source: kind(source)(store, sources=["wiki"], **models(server.url))


@pytest.mark.parametrize("source", [LOOKING, STATEFUL], ids=["plain", "stateful"])
@pytest.mark.parametrize(("later", "text"), [(3_599, "Result 1"), (3_600, "Result 2")])
def test_a_recall_fetches_anew_after_an_hour(serve, clock, source, later, text):
    with serve(source) as memory:
        memory.recall("Where?")
        clock.now += later
        assert memory.recall("Where?").text == text


EVERYWHERE = LOOKING.replace(
    'self.toolkit.lookup("wiki", query.text)', "self.toolkit.lookup(n, query.text)[0] for n in self.toolkit.sources"
)


def test_it_asks_only_the_sources_that_it_was_scored_with(wiki, server, monkeypatch):
    monkeypatch.setenv("MSTAR_SOURCES", json.dumps({"wiki": wiki.address, "shop": wiki.root + "/shop?q={query}"}))
    scored = kind(EVERYWHERE)
    scored.scored = ScoredWith(sources=["wiki"])
    with scored(**models(server.url)) as memory:
        memory.recall("Where?")
    assert wiki.paths == ["/search?q=Where%3F"]


@pytest.mark.parametrize(("sources", "words"), [(None, "no record"), (["shop"], "needs the source"), ("wiki", "list")])
def test_it_does_not_open_without_knowing_its_sources(wiki, server, monkeypatch, sources, words):
    monkeypatch.setenv("MSTAR_SOURCES", json.dumps({"wiki": wiki.address}))
    with pytest.raises(ValueError, match=words):
        kind(LOOKING)(sources=sources, **models(server.url))


def test_the_age_can_be_set(serve, monkeypatch):
    monkeypatch.setenv("MSTAR_LOOKUP_SECONDS", "0")
    with serve(LOOKING) as memory:
        assert [memory.recall("Where?").text for _ in range(2)] == ["Result 1", "Result 2"]


@pytest.mark.parametrize(("source", "requests"), [(ON_WRITING, 1), (STATEFUL, 2)], ids=["write", "read"])
def test_a_rebuild_replays_however_old_the_results_are(serve, clock, wiki, store, source, requests):
    for _ in range(2):
        with serve(source) as memory:
            memory.episodes() or memory.write("The kettle.")
            memory.recall("Where?")
        without_checkpoints(store)
        clock.now += 10**6
    assert len(wiki.paths) == requests


@pytest.mark.parametrize("source", [ON_WRITING, LOOKING, STATEFUL], ids=["write", "plain", "stateful"])
def test_forgetting_reaches_stored_lookups(serve, wiki, store, source):
    wiki.respond = lambda query: [f"About {query}"]
    with serve(source) as memory:
        episode = memory.write("zanzibarsafe")
        assert memory.recall("zanzibarsafe").text == "About zanzibarsafe"
        memory.forget(episode=episode)
    assert b"zanzibarsafe" not in everything_in(store)


def test_a_recall_is_degraded_while_its_source_fails(serve, wiki):
    wiki.status = 403
    with serve(LOOKING) as memory:
        assert "The source wiki answered with the status 403" in memory.recall("Where?").degraded


@pytest.mark.parametrize("source", [LOOKING, STATEFUL], ids=["plain", "stateful"])
def test_a_recall_uses_no_result_from_a_sources_earlier_address(serve, clock, wiki, store, monkeypatch, source):
    with serve(source) as memory:
        memory.recall("Where?")
    without_checkpoints(store)
    monkeypatch.setenv("MSTAR_SOURCES", json.dumps({"wiki": wiki.root + "/other?q={query}"}))
    with serve(source) as memory:
        assert memory.recall("Where?").text == "Result 2"
    assert wiki.paths == ["/search?q=Where%3F", "/other?q=Where%3F"]
