import re
from dataclasses import replace

import pytest

from benchmarks.causes import Cause
from benchmarks.data import datasets
from evolution.control import steering
from evolution.control.steering import Actor
from evolution.reflectors.brief import Brief, Example
from evolution.reflectors.brief_text import SIZES, render
from tests.evolution.search.programs import keeping
from tests.scripted import server as faults
from tests.scripted.models import LEAN, NOTES, rows
from tests.world import contents_of

pytestmark = pytest.mark.searches


def test_the_brief_has_the_source_failures_memory_and_history(world):
    world.script.reflect = keeping(6, 1, 7)
    world.evolve(world.dataset(), generations=3, selection="best", rotating=8, test=2, guidance="Mind the <dates>.")
    brief = world.requests("reflect")[-1]
    wanted = (
        "KEEP = 6",
        "stored but not retrieved",
        "Expected: ",
        "The attribute `notes` has 10 rows",
        "It fixed",
        "a regression",
        "Mind the <dates>.",
        "adds 40",
    )
    assert [words for words in wanted if words not in brief] == []


def test_a_brief_gives_way_to_a_small_context_but_keeps_the_source(world):
    world.server.fault = lambda call: (
        faults.TOO_LONG if "# Your reply" in call.text and call.text.count("## Case") > 2 else None
    )
    run = world.evolve(world.dataset(), generations=1, rotating=12, test=2)
    assert NOTES.strip() in world.requests("reflect")[-1]
    assert run.generations.get().outcome == "scored"


def test_a_stopped_child_is_briefed_and_noted_by_its_paired_difference(world):
    world.script.reflect = keeping(1, 2)
    seed = world.program(LEAN.replace("KEEP = 3", "KEEP = 30"))
    run = world.evolve(world.dataset(rows(facts=30)), seeds=[seed], static=80, test=2)
    gap = f"{run.candidates.get(number=1).score - 1:+.3f}"
    assert f"gave g1: {gap} on the 20 cases that both completed, stopped early\n" in world.requests("reflect")[1]
    assert run.events.filter(text__contains=f"stopped early, {gap} against notes on the same 20 cases.").exists()


def test_the_brief_and_the_timeline_count_a_childs_lost_cases(world):
    dataset = world.dataset()
    run = world.evolve(dataset, generations=0)
    question = dataset.cases.get(pk=run.cases["static"][0]).question
    world.server.fault = lambda call: (
        faults.FILTERED
        if question in call.text and "# Your reply" not in call.text and "<memory>" in call.text
        else None
    )
    world.script.reflect = keeping(10, 9)
    steering.add_generations(run, 2, Actor())
    world.drain()
    assert "on the 15 cases that both completed. It lost 1 case." in world.requests("reflect")[1]
    assert run.events.filter(text__contains="scored 1.000, and lost 1 case.").exists()


def test_reported_failures_come_first_with_their_evidence_and_comment(world):
    contents = contents_of(rows(1, 10), scorer="token-f1")
    extra = {"reported": "In the moat.", "reported_comment": "no, the porch"}
    reported = replace(contents.cases[0], answer="Sorry! It is in the porch0.", evidence=(), extra=extra, sealed=False)
    dataset = datasets.store(world.team, "reports", replace(contents, cases=(reported, *contents.cases[1:])))
    world.evolve(dataset, generations=1, static=4, test=2)
    first = world.requests("reflect")[0].split("## Case ")[1]
    wanted = (
        "failure: stored but not retrieved",
        "In the moat.",
        "no, the porch",
        "): The kettle0x0 is in the porch0.",
    )
    assert [words for words in wanted if words not in first] == []


def test_the_history_tells_of_fresh_cases_and_what_repeats_comes_first(world):
    world.script.reflect = keeping(20, 15)
    world.evolve(world.dataset(rows(4, 20)), seeds=[world.program(LEAN)], confirm=10, test=2)
    first, second = world.requests("reflect")
    assert re.search(r"gave g1: .* g1 takes the lead: \+0\.\d+ against notes on .*cases", second)
    assert second.startswith(first[: first.index("# Programs that you may name")])
    assert second.count("[ALWAYS_ON_KNOWLEDGE]") == 1
    assert "Scope: house" in second


def test_a_brief_offers_only_usable_limits_and_counts_the_judge_and_keeps_a_recalls_last_line():
    recall = "Filler.\n" * 1_000 + "The best passage " + "is long, " * 20 + "and last."
    brief = Brief("notes", NOTES, 0.3, (Example("Where?", "attic", "no", 0, Cause.WRONG_ANSWER, recall),))
    assert all(recall.splitlines()[-1] in render(brief, size) for size in SIZES)
    assert "read_chars" not in render(brief)
    assert "`read_chars` up to 9,000" in render(replace(brief, context_chars=9_000))
    assert "judge's calls" not in render(brief)
    assert "judge's calls" in render(replace(brief, judged=True))
