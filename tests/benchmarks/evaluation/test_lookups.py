"""Scoring programs that look things up, on a task whose answers are only in the source."""

from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

from benchmarks.data import sampling
from benchmarks.evaluation import rehearsals
from benchmarks.evaluation.benches import bench_for
from benchmarks.models import Dataset
from mstar_runtime.sandbox.stopwatch import Stopwatch
from mstar_runtime.sources import fetching
from programs import catalogue
from programs.trial import vet
from providers import sources
from providers.billing.ledger import Charge, NotFree, open_account
from providers.models import StoredReply
from tests.production import append
from tests.runtime.serving.stores import PLAIN, kind, models
from tests.scripted.models import LEAN, rows
from tests.scripted.source import LOOKING

FACTS = [row["text"] for row in rows(1, 6) if "text" in row]
TWICE = LOOKING.replace("query.text))", 'query.text) + self.toolkit.lookup("wiki", "again"))')


@pytest.fixture
def dataset(world):
    return world.dataset([row | {"text": "Nothing happened."} if "text" in row else row for row in rows(1, 6)])


@pytest.fixture
def cast(world, wiki):
    wiki.respond = lambda query: [fact for fact in FACTS if fact.split()[1] in query]
    return replace(world.cast, sources=(sources.add(world.team, "wiki", wiki.address, world.owner),))


def design(world, name="lookup-search"):
    return catalogue.builtin(world.team, name)


@pytest.mark.parametrize(("name", "score"), [("lookup-search", 1), ("hybrid-search", 0)])
def test_only_the_design_that_looks_up_finds_the_answers(world, dataset, cast, name, score):
    assert world.evaluate(design(world, name), dataset, cast=cast).score == score


def test_a_second_run_sends_the_source_nothing(world, wiki, dataset, cast):
    world.evaluate(design(world), dataset, cast=cast)
    assert len(wiki.paths) == 6
    again = world.evaluate(design(world).source + "\n# another program\n", dataset, cast=cast)
    assert again.score == 1
    assert len(wiki.paths) == 6


def test_with_no_grant_the_design_has_its_own_memory(world, wiki, cast):
    assert world.evaluate(design(world), world.dataset(rows(1, 4))).score == 1
    assert wiki.paths == []


def test_the_design_tries_keywords_where_the_question_finds_nothing(world, wiki, dataset, cast):
    wiki.respond = lambda query: [fact for fact in FACTS if query in fact]
    assert world.evaluate(design(world), dataset, cast=cast).score == 1


def test_a_source_that_is_not_granted_is_the_programs_error(world, dataset, cast):
    assert "'wiki' is not granted" in world.evaluate(LOOKING, dataset).results.first().trace["error"]


def test_a_lookup_past_the_budget_is_not_sent(world, wiki, dataset, cast):
    assert "may make 1 lookup" in world.evaluate(TWICE, dataset, cast=cast).results.first().trace["error"]
    assert "/search?q=again" not in wiki.paths


def test_an_outage_pauses_the_work_and_scores_nothing(world, wiki, dataset, cast, settings):
    wiki.status, settings.MSTAR_PATIENCE = 503, 0.05
    evaluation = world.evaluate(LOOKING, dataset, cast=cast)
    assert not evaluation.results.exists()
    assert "The source wiki answered with the status 503" in evaluation.account.lane.reason


def test_a_case_shows_its_lookup(world, dataset, cast):
    result = world.evaluate(LOOKING, dataset, cast=cast).results.order_by("case").first()
    key = StoredReply.objects.get(stage="lookup", key__in=result.trace["calls"]).key
    assert "lookup in wiki" in world.client().get(result.get_absolute_url()).text
    assert f"<pre>{FACTS[0]}</pre>" in world.client().get(f"{result.get_absolute_url()}calls/{key}/").text


def test_a_free_rehearsal_sends_nothing(world, wiki, dataset, cast):
    charge = Charge(open_account(world.team, "Rehearsal"), free=True)
    with pytest.raises(NotFree):
        rehearsals.rehearse(LOOKING, bench_for(dataset, cast), sampling.take(dataset, "static"), charge)
    assert wiki.paths == []


def test_the_trial_run_needs_no_source():
    assert vet(LOOKING).findings == ()


def test_a_grant_makes_another_bench(world, dataset, cast):
    assert bench_for(dataset, cast) != bench_for(dataset, world.cast)


def test_forgetting_reaches_stored_lookups(world, cast, server, tmp_path):
    writing = LEAN.replace("self.notes.append(raw_text)", 'self.toolkit.lookup("wiki", raw_text)')
    world.dataset(rows(1, 4))
    with kind(PLAIN)(tmp_path / "memory.db", **models(server.url)) as memory:
        memory.write("The passport is in the zanzibarsafe.", "house0", id="secret", time="2026-02-01")
        append(world, tmp_path / "memory.db")
        world.evaluate(writing, Dataset.objects.latest("pk"), cast=cast)
        assert "zanzibarsafe" in repr(list(StoredReply.objects.filter(stage="lookup").values()))
        memory.forget("house0", episode="secret")
        append(world, tmp_path / "memory.db")
    assert "zanzibarsafe" not in repr(list(StoredReply.objects.values()))


def test_a_reads_time_holds_its_lookup_even_where_that_is_replayed(world, cast, monkeypatch):
    monkeypatch.setattr(Stopwatch, "seconds", 0.0)
    monkeypatch.setattr(fetching, "time", SimpleNamespace(monotonic=count(step=3).__next__))
    dataset = world.dataset(rows(1, 4))
    source = LOOKING.replace("query.text))", '"one query"))')
    evaluation = world.evaluate(source, dataset, cast=cast)
    took = StoredReply.objects.get(stage="lookup").usage["seconds"]
    assert evaluation.whole_read["seconds"] - evaluation.read_cost["seconds"] == pytest.approx(took)
