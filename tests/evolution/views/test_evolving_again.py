import html
import re
from dataclasses import replace

import pytest

from benchmarks.data import datasets
from evolution.control import runs
from evolution.reporting import failures_fixed
from evolution.reporting.reports import run_report
from evolution.search import cases
from evolution.settings import Settings
from programs import publishing
from tests.scripted.models import NOTES, rows
from tests.world import contents_of

pytestmark = pytest.mark.searches


def reporting(world, records, failed):
    contents = contents_of(records)
    marked = (replace(case, extra={"reported": True}) if failed(case) else case for case in contents.cases)
    return datasets.store(world.team, "houses", replace(contents, cases=tuple(marked)))


@pytest.mark.parametrize("page", ["program", "dataset"])
def test_the_link_fills_in_the_published_program_and_the_newest_version(world, page):
    first, program = world.dataset(rows(1, 6)), world.program()
    world.evaluate(program, first)
    publishing.publish(program, "support", world.owner, production=True)
    world.dataset(rows(1, 10))
    client = world.client()
    shown = client.get((program if page == "program" else first).get_absolute_url()).text
    form = client.get(html.unescape(re.search(r'href="([^"]*baseline=[^"]*)"', shown)[1])).context["form"]
    assert form["seeds"].value() == [str(program.pk)]
    assert form["baseline"].value() == str(program.pk)
    assert form["dataset"].value() == "houses@2"


def test_the_verdict_counts_fixes_and_says_which_the_search_could_see(world):
    """Of ten facts, production keeps the last three and the winner the last eight."""
    splits = {0: "train", 2: "test", 3: "train", 4: "train", 9: "train"}
    records = rows(1, 10)
    for number, case in enumerate(records[1::2]):
        case["split"] = splits.get(number, "test" if number == 5 else "train")
    dataset = reporting(world, records, lambda case: int(case.evidence[0].episode[1:]) in splits)
    production, better = world.program(), world.program(NOTES.replace("KEEP = 3", "KEEP = 8"), "better")
    plan = replace(world.plan(dataset, seeds=[production, better], generations=0), baseline=production)
    run = world.drain(runs.start(plan))
    assert run_report(run)["test"]["reported"] == {
        "cases": 5,
        "passes": 4,
        "fixed": 3,
        "baseline_passes": 1,
        "not_asked": 0,
        "sealed_asked": 1,
        "sealed_fixed": 1,
        "open_asked": 4,
        "open_fixed": 2,
    }
    assert "better fixes 3 of the 5 reported failures that" in world.client().get(f"/runs/{run.pk}/verdict/").text
    assert failures_fixed.sentences(run.verdict) == [
        "better fixes 3 of the 5 reported failures that this run measured, and gets 1 wrong.",
        "Of the 1 that the search never saw, it fixes 1.",
        "Of the 4 that the search could see and may have fitted, it fixes 2.",
        "The baseline already gets 1 right, and only the others can count as fixed.",
    ]


def test_open_reported_failures_are_among_the_static_cases(world):
    dataset = reporting(world, rows(30, 4), lambda case: case.evidence[0].episode == "e3")
    static = cases.draw(dataset, Settings.of("quick", static=40)).static
    assert set(dataset.open_cases.filter(extra__has_key="reported").values_list("pk", flat=True)) <= set(static)


def test_a_verdict_that_keeps_production_names_it_and_claims_no_fix(world):
    dataset, production = reporting(world, rows(1, 10), lambda case: True), world.program()
    publishing.publish(production, "support", world.owner)
    run = world.drain(runs.start(replace(world.plan(dataset, seeds=[production], generations=0), baseline=production)))
    page = world.client().get(f"/runs/{run.pk}/verdict/").text
    assert "nothing beat the baseline, support@1 (notes)" in page
    assert "no reported failure is fixed" in page
    assert "Publish or export" not in page


def test_a_dataset_with_no_cases_is_not_the_first_choice(world):
    world.dataset(rows(1, 2))
    world.dataset(rows(1, 2)[::2], name="logs")
    assert world.client().get("/runs/new/").context["form"].fields["dataset"].choices[0][0] == "houses@1"


def test_after_a_replacement_the_page_speaks_of_that_version(world):
    publishing.publish(world.evolve(generations=0).leader.program, "support", world.owner)
    page = world.client().get(world.dataset(rows(1, 2)[::2]).get_absolute_url()).text
    assert "It replaced what the dataset held." in page
    assert "never been used" not in page
    assert "Evolve again from production" not in page
