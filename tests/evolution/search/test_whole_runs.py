import pytest

from benchmarks.models import Opening
from evolution.control import steering
from evolution.control.steering import Actor
from evolution.search import verdicts
from evolution.search.cases import Cases
from programs import catalogue
from tests.evolution.search.programs import keeping
from tests.scripted.models import replacing

pytestmark = pytest.mark.database


def test_a_run_goes_from_its_seed_to_a_verdict(world):
    world.script.reflect = keeping(10, 1)
    run = world.evolve(world.dataset())
    test = run.verdict
    assert run.status == "finished"
    assert str(run.leader) == f"r{run.pk}-g1"
    assert (test.floor.score, test.baseline.score, test.best.score, test.gain.mean, test.gain.cases) == pytest.approx(
        (0, 0.3, 1, 0.7, 20)
    )
    assert verdicts.answer(test) == (
        f"The new memory (r{run.pk}-g1) is better than the starting memory, notes. "
        "It answers 20 of 20 unseen questions rightly, against 6."
    )
    assert "the difference is +0.700" in verdicts.sentence(test)
    assert "it may differ for others" in verdicts.sentence(test)


def test_no_sealed_case_leaves_before_the_final_test_and_none_reaches_a_reflector(world):
    dataset = world.dataset()
    sealed = list(dataset.cases.filter(sealed=True).values_list("question", flat=True))
    world.evolve(dataset, generations=3)
    texts = [call.text for call in world.server.calls]
    last_brief = max(index for index, text in enumerate(texts) if "# Your reply" in text)
    assert not any(question in text for text in texts[: last_brief + 1] for question in sealed)
    assert Opening.objects.count() == 1


@pytest.mark.parametrize(
    ("old", "new", "extractions", "queries"),
    [("KEEP = 3", "KEEP = 4", 0, 0), ("Say what to look up.", "Look.", 0, 16), ("Note the fact.", "Note.", 40, 0)],
)
@pytest.mark.searches
def test_a_child_pays_only_for_the_stages_that_it_touches(world, old, new, extractions, queries):
    world.script.reflect = lambda brief: replacing(old, new)
    run = world.evolve(world.dataset(), generations=1, review="every")
    before = [len(world.requests(kind)) for kind in ("extract", "query", "answer")]
    steering.adjust(run, Actor(), review="auto")
    while not run.candidates.filter(number=1, evaluation__status="scored").exists():
        world.drain(jobs=1)
    sent = [
        len(world.requests(kind)) - count for kind, count in zip(("extract", "query", "answer"), before, strict=True)
    ]
    assert sent == [extractions, queries, 16 * (old == "KEEP = 3")]


@pytest.mark.searches
def test_fresh_cases_never_repeat_until_they_run_out(world):
    run = world.evolve(world.dataset(), generations=4, rotating=8)
    drawn = [set(each.rotating.marks) for each in run.generations.order_by("number")]
    assert len(drawn[0] | drawn[1] | drawn[2]) == 24
    assert not set(Cases.from_json(run.cases).static) & set().union(*drawn)
    assert drawn[3] == drawn[0]
    assert run.events.filter(text__contains="rotating cases have run out").count() == 1


@pytest.mark.searches
def test_patience_ends_a_search_that_gains_nothing(world):
    world.script.reflect = keeping(2, 1, 9)
    run = world.evolve(generations=3, patience=2)
    assert run.generations.count() == 2
    assert run.ending == "2 generations in a row brought no confirmed gain."
    assert verdicts.sentence(run.verdict).startswith("No proven gain")


@pytest.mark.parametrize(("selection", "parents"), [("best", [0, 1, 1]), ("line", [0, 1, 2])])
@pytest.mark.searches
def test_the_papers_ablations(world, selection, parents):
    world.script.reflect = keeping(9, 1, 2)
    run = world.evolve(generations=3, selection=selection)
    assert [each.parent.number for each in run.generations.order_by("number")] == parents


@pytest.mark.searches
def test_a_gepa_style_child_must_first_beat_its_parent_on_the_fresh_cases(world):
    world.script.reflect = lambda brief: replacing('ALWAYS_ON_KNOWLEDGE = ""', 'ALWAYS_ON_KNOWLEDGE = "Be careful."')
    run = world.evolve(generations=1, kind="gepa")
    assert run.generations.get().outcome == "screened_out"
    assert run.candidates.count() == 1


@pytest.mark.searches
def test_strategy_refinement_sees_aggregates_and_changes_only_the_note(world):
    world.script.toolkit = lambda prompt: '{"tool": "memory_read"}'
    world.script.reflect = lambda brief: (
        replacing("Survey the transcript first", "Skim it")
        if "Only STRATEGY_NOTE" in brief
        else replacing("EXCERPTS = 8", "EXCERPTS = 9")
    )
    dataset = world.dataset()
    run = world.evolve(dataset, seeds=[catalogue.builtin(world.team, "selfmem")], kind="strategy", generations=1)
    brief = world.requests("reflect")[0]
    assert "- memory_read: 4" in brief
    assert not any(case.answer in brief or case.question in brief for case in dataset.cases.all())
    assert "Skim it" in run.candidates.get(number=1).program.source


@pytest.mark.models
@pytest.mark.searches
def test_the_paper_preset_searches_on_few_episodes_and_tests_on_all(world):
    run = world.evolve(world.dataset(), preset="paper", static=5, generations=1)
    assert len(run.bench.episodes) == 10
    assert run.test_bench.episodes is None
    assert run.status == "finished"
    assert "Why its cases fail" not in world.requests("reflect")[0]
