"""A case that was ever open in a team is never called unseen there."""

import pytest

from benchmarks.data import datasets, exposure, health
from evolution.library.scores import scores_of
from evolution.reporting import reports
from tests.scripted.models import LEAN, replacing, rows
from tests.world import World

pytestmark = [pytest.mark.searches, pytest.mark.database]


def split(records, sealed):
    return [
        record | {"split": "test" if record["scope"] in sealed else "train"} if "question" in record else record
        for record in records
    ]


FIRST = split(rows(4), {"house3"})


def evolve(world, dataset):
    world.script.reflect = lambda brief: replacing("KEEP = 3", "KEEP = 10")
    return world.evolve(dataset, generations=1, seeds=[world.program(LEAN)])


def verdict_page(world, run):
    return world.client().get(f"/runs/{run.pk}/verdict/").text


def test_the_final_test_leaves_out_cases_that_were_open(world):
    world.dataset(FIRST)
    run = evolve(world, world.dataset(split(rows(4), {"house2", "house3"})))
    assert set(run.verdict.best.results.values_list("case__scope__name", flat=True)) == {"house3"}
    assert "10 of the sealed cases had been open" in verdict_page(world, run)


def test_a_test_on_seen_cases_alone_proves_nothing(world):
    world.dataset(FIRST)
    run = evolve(world, world.dataset(split(rows(4), {"house2"})))
    assert run.verdict.gain.low > 0
    assert reports.run_report(run)["test"]["proven"] is False
    assert "were kept from the search" not in verdict_page(world, run)


def test_a_test_on_unseen_cases_says_so(world):
    run = evolve(world, world.dataset(FIRST))
    assert reports.run_report(run)["test"]["proven"] is True
    assert "were kept from the search" in verdict_page(world, run)


def test_loading_warns_of_sealed_cases_that_were_open(world):
    world.dataset(FIRST)
    [warning] = health.dataset_report(world.dataset(split(rows(4), {"house2", "house3"})))["warnings"]
    assert warning.startswith("10 of the 20 sealed cases have been open")


CHANGES = {
    "nothing": lambda record: record,
    "the scopes' names": lambda record: record | {"scope": f"new-{record['scope']}"},
    "the answers": lambda record: record | {"answer": "corrected"} if "answer" in record else record,
    "the episodes": lambda record: record | {"text": record["text"] + " Truly."} if "text" in record else record,
    "a time is added": lambda record: record | {"time": "2030-01-01"} if "answer" in record else record,
    "case and spacing": lambda r: r | {"question": r["question"].upper().replace(" ", "  ")} if "answer" in r else r,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_case_is_known_under_another_name_after_its_dataset_is_deleted(world, change):
    datasets.delete(world.dataset(FIRST))
    again = world.dataset([CHANGES[change](record) for record in split(rows(4), {"house2", "house3"})], "other")
    assert len(exposure.seen(again)) == 10


def test_the_same_question_of_another_history_is_another_case(world):
    records = [
        record
        for name in ("ann", "bob", "cat", "dan")
        for record in (
            {"scope": name, "text": "Welcome."},
            {"scope": name, "text": f"I am {name}, a member."},
            {"scope": name, "question": "Am I a member?", "answer": "yes"},
        )
    ]
    assert exposure.seen(world.dataset(split(records, {"dan"}))) == set()


def test_what_another_team_saw_does_not_count(world):
    World(world.server, "other").dataset(FIRST)
    assert exposure.seen(world.dataset(split(rows(4), {"house2"}))) == set()


def test_uses_are_counted_under_any_name(world):
    evolve(world, world.dataset(FIRST))
    assert evolve(world, world.dataset(FIRST, "other")).verdict.uses == 2


def test_new_sealed_cases_begin_a_new_count(world):
    evolve(world, world.dataset(FIRST))
    assert evolve(world, world.dataset(split(rows(5), {"house4"}))).verdict.uses == 1


@pytest.mark.parametrize(("scopes", "generalises"), [(3, False), (10, True)])
def test_a_verdict_on_few_scopes_does_not_generalise(world, scopes, generalises):
    dataset = world.dataset(split(rows(scopes + 1, 5), {f"house{n + 1}" for n in range(scopes)}))
    assert reports.run_report(evolve(world, dataset))["test"]["generalises"] is generalises


def test_a_score_on_open_and_sealed_cases_together_is_not_called_sealed(world):
    dataset = world.dataset(split(rows(2), {"house1"}))
    evaluation = world.evaluate(dataset=dataset, split="all")
    assert evaluation.seen == 10
    assert [score.split for score in scores_of(evaluation.program)] == ["open"]
