"""The programs that a model evolved: writing one into the library, its pages, and its place among a run's seeds."""

import json
from dataclasses import replace

import pytest

from evolution.control import reviews, runs
from evolution.search import cases, seeding
from evolution.search.experiments.open_cases import OpenCases
from perf import write_species
from programs import catalogue, species
from providers.billing.ledger import Charge
from providers.choices import Cast
from tests.scripted.models import replacing, rows
from tests.scripted.searching import BLIND
from workers.models import Job

pytestmark = pytest.mark.searches

MEND = replacing("SKIP = 1", "SKIP = 0")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(species, "FOLDER", tmp_path / "species")
    species.FOLDER.mkdir()
    forget_library()
    yield species.FOLDER
    forget_library()


def forget_library():
    species.shipped.cache_clear()
    catalogue.builtin_sources.cache_clear()


def ship(folder, name, source):
    seed = {"title": "blind", "diagnosis": "", "model_written": False, "shown": None, "score": None}
    about = {"task": name, "about": "", "measured_by": "", "steps": [seed | {"lines": source.split("\n")}]}
    (folder / f"{name}.json").write_text(json.dumps(about))
    forget_library()


def evolved(world, patch, diagnosis):
    run = world.evolve(world.dataset(rows(4, 4)), seeds=[world.program(BLIND)], external=True, static=4)
    reviews.propose(run, patch, "Skip nothing", diagnosis=diagnosis)
    return world.drain(run).candidates.get(number=1).program


def test_a_winner_ships_with_its_lineage_and_no_text_of_the_data(world, folder):
    episode = rows(4, 4)[0]["text"]
    winner = evolved(world, MEND, f"It skips <b>one</b> note, as in: {episode.upper()} Keep it.")
    write_species.write(winner, "evolved-houses", "houses", "It skips nothing.", "score")
    forget_library()
    seed, step = species.shipped()["evolved-houses"].steps
    assert (seed.model_written, seed.shown, seed.score) == (False, 0, 0)
    assert (step.model_written, step.shown, step.score) == (True, 1, 1)
    assert step.diagnosis == "It skips <b>one</b> note, as in: [text of the data]. Keep it."
    program = catalogue.find(world.team, "evolved-houses")
    assert (program.source, program.title) == (winner.source, "Evolved for houses")
    client = world.client()
    assert all(words in client.get("/library/").text for words in ("Evolved for houses", "It skips nothing."))
    page = client.get(program.get_absolute_url()).text
    assert all(words in page for words in ("1. Skip nothing", "&lt;b&gt;one", "model-written", "100% of the evidence"))


def test_a_source_that_quotes_a_question_is_not_shipped(world, folder):
    question = rows(4, 4)[1]["question"]
    winner = evolved(world, replacing("SKIP = 1", f"SKIP = 0  # {question}"), "It skips a note.")
    with pytest.raises(SystemExit, match=question.lower().rstrip("?")):
        write_species.write(winner, "evolved-houses", "houses", "", "evidence")
    assert not list(folder.iterdir())


def test_a_run_on_the_sample_points_to_a_lineage_once_there_is_one(world, folder):
    run = world.start(world.dataset(rows(1, 10), name="sample"), cast=Cast(world.agent))
    client = world.client()
    assert 'id="example"' not in client.get(run.get_absolute_url()).text
    assert 'id="species"' not in client.get("/library/").text
    ship(folder, "blind", BLIND)
    assert catalogue.builtin(world.team, "blind").get_absolute_url() in client.get(run.get_absolute_url()).text


def test_at_most_two_species_that_show_more_replace_the_dearest_seeds_after_the_first_score(world, folder, monkeypatch):
    seeing = BLIND.replace("SKIP = 1", "SKIP = 0")
    for name, source in {"a": BLIND, "b": seeing, "c": f"{seeing}#\n", "d": f"{seeing}##\n"}.items():
        ship(folder, name, source)
    ship(folder, "paid", f"{seeing}# llm_completion\n")
    for name in ("hybrid-search", "vector-search"):
        monkeypatch.setitem(catalogue.builtin_sources(), name, BLIND)
    plan = replace(world.plan(world.dataset(rows(3, 2)), static=2, external=True), seeds=())
    assert not replace(plan, seeds=plan.usable_seeds()).whole_settings().species_due
    assert not replace(plan, settings=replace(plan.settings, preset="paper")).whole_settings().species_due
    run = runs.start(plan)
    while not Job.objects.filter(handler="choose-species").exists():
        assert Job.objects.filter(due=True).exists()
        world.drain(jobs=1)
    assert run.candidates.earliest("pk").scored
    run = world.drain(run)
    assert [str(seed) for seed in run.candidates.order_by("pk")] == ["hybrid-search", "vector-search", "c", "b"]
    said = run.events.get(text__contains="free rehearsal").text
    assert "b 100.0%, c 100.0%, d 100.0%, a 0.0%." in said
    assert "b shows more than hybrid-search, so it is a seed in place of experience-learner." in said
    assert not seeding.replaceable(run, list(run.candidates.all()))
    assert not world.requests("extract")


def test_no_species_is_rehearsed_where_the_strong_seed_shows_everything(world, folder, monkeypatch):
    ship(folder, "blind", BLIND)
    monkeypatch.setitem(catalogue.builtin_sources(), "hybrid-search", BLIND.replace("SKIP = 1", "SKIP = 0"))
    run = world.evolve(world.dataset(rows(3, 2)), seeds=[world.program(BLIND)], external=True, static=2)
    assert list(seeding._rehearse_all(run, Charge(run.account, free=True))) == ["hybrid-search"]


@pytest.mark.parametrize(("size", "scopes"), [({}, 12), ({"scopes": 3}, 3), ({"episodes": 9}, 4), ({"chars": 1}, 1)])
def test_the_species_are_tried_on_few_scopes_however_many_the_static_cases_need(world, size, scopes):
    run = world.start(world.dataset(rows(30, 2)))
    run.cases = cases.draw(run.bench.dataset, replace(run.settings, static=40)).to_json()
    tried = OpenCases(run).within(replace(seeding.TRIAL, **size))
    assert len({case.scope_id for case in run.bench.dataset.open_cases.filter(pk__in=tried)}) == scopes
