import re

import pytest

from benchmarks.models import CaseResult, Opening
from evolution.control import steering
from evolution.control.steering import Actor
from evolution.models import Patch
from evolution.search import verdicts
from evolution.search.cases import Cases
from evolution.search.pool import finalist
from programs import catalogue
from providers.choices import Cast
from tests.scripted import server as faults
from tests.scripted.models import NOTES, keep_more, replacing, rows
from tests.world import outcome
from workers.models import Job


def generation_of(brief):
    return int(re.search(r"for generation (\d+)", brief)[1])


def keeping(*values):
    return lambda brief: replacing(
        re.search(r"^KEEP = .*", brief, re.MULTILINE)[0], f"KEEP = {values[generation_of(brief) - 1]}"
    )


def test_a_run_goes_from_its_seed_to_a_verdict(world):
    world.script.reflect = keeping(10, 1)
    run = world.evolve(world.dataset())
    test = run.verdict
    assert (run.status, str(run.leader)) == ("finished", f"r{run.pk}-g1")
    assert (test.floor.score, test.baseline.score, test.best.score, test.gain.mean, test.gain.cases) == pytest.approx(
        (0, 0.3, 1, 0.7, 20)
    )
    assert "is better than notes, by +0.700" in verdicts.sentence(test)
    assert verdicts.sentence(test).endswith("on these scopes.")


def test_no_sealed_case_leaves_before_the_final_test_and_none_reaches_a_reflector(world):
    dataset = world.dataset()
    sealed = list(dataset.cases.filter(sealed=True).values_list("question", flat=True))
    world.evolve(dataset, generations=3)
    texts = [call.text for call in world.server.calls]
    last_brief = max(index for index, text in enumerate(texts) if "# Your reply" in text)
    assert not any(question in text for text in texts[: last_brief + 1] for question in sealed)
    assert Opening.objects.count() == 1


def test_the_same_run_again_is_the_same_and_free_and_says_that_the_test_was_reused(world):
    first = world.evolve(generations=3)
    sent = len(world.server.calls)
    again = world.evolve(generations=3)
    assert (outcome(again), len(world.server.calls), again.account.calls) == (outcome(first), sent, 0)
    assert verdicts.reuse_warning(again.verdict).startswith("Test set used 2 times")


def test_width_never_depends_on_the_order_of_work(world):
    def in_order(order):
        run = world.start(generations=5, width=3)
        while job := world.runner.claimable().order_by(order).first():
            world.runner.perform(job.pk)
        return world.drain(run)

    forwards, backwards = in_order("pk"), in_order("-pk")
    assert outcome(forwards) == outcome(backwards)
    assert all(each.parent.number <= max(0, each.number - 3) for each in forwards.generations.all())


def test_a_second_delivery_does_nothing(world):
    run = world.start()
    while job := world.runner.claimable().first():
        world.runner.perform(job.pk)
        if not job.conductor and not Job.objects.filter(pk=job.pk).exists():
            before = CaseResult.objects.count(), len(world.server.calls)
            world.runner.perform(job.pk)
            assert (CaseResult.objects.count(), len(world.server.calls)) == before
    assert world.drain(run).status == "finished"


@pytest.mark.parametrize(
    ("old", "new", "extractions", "queries"),
    [("KEEP = 3", "KEEP = 4", 0, 0), ("Say what to look up.", "Look.", 0, 16), ("Note the fact.", "Note.", 40, 0)],
)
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


def test_fresh_cases_never_repeat_until_they_run_out(world):
    run = world.evolve(world.dataset(), generations=4, rotating=8)
    drawn = [set(each.rotating.marks) for each in run.generations.order_by("number")]
    assert len(drawn[0] | drawn[1] | drawn[2]) == 24
    assert not set(Cases.from_json(run.cases).static) & set().union(*drawn)
    assert drawn[3] == drawn[0]
    assert run.events.filter(text__contains="rotating cases have run out").count() == 1


def test_the_brief_has_the_source_failures_memory_and_history(world):
    world.script.reflect = keeping(6, 1, 7)
    world.evolve(world.dataset(), generations=3, selection="best", rotating=8, guidance="Mind the <dates>.")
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
    run = world.evolve(world.dataset(), generations=1, rotating=12)
    assert NOTES.strip() in world.requests("reflect")[-1]
    assert run.generations.get().outcome == "scored"


def test_a_failed_patch_goes_back_with_its_error(world):
    world.script.reflect = lambda brief: (
        keep_more(brief) if "NameError" in brief else replacing("KEEP = 3", "KEEP = oops")
    )
    run = world.evolve(generations=1)
    assert list(Patch.objects.order_by("pk").values_list("status", flat=True)) == ["failed", "approved"]
    assert run.candidates.get(number=1).scored


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (replacing("no such line", "x"), "After 3 repairs: Hunk 1 of 1 does not match"),
        (replacing("KEEP = 3", "KEEP = 3  # same"), "the same program as notes"),
        ("I cannot help.", "The reflector gave no patch"),
    ],
)
def test_three_failed_generations_pause_the_run_with_the_cause(world, reply, words):
    world.script.reflect = lambda brief: reply
    run = world.evolve(generations=4)
    assert (run.status, run.generations.count(), run.candidates.count(), len(world.requests("reflect"))) == (
        "paused",
        3,
        1,
        12,
    )
    assert words in run.lane.reason
    world.script.reflect = keep_more
    steering.resume(run, Actor())
    assert world.drain(run).status == "finished"


def test_a_short_run_in_which_all_fails_is_no_success(world):
    world.script.reflect = lambda brief: "No."
    assert world.evolve(generations=1).status == "paused"


def test_a_frozen_part_cannot_be_patched(world):
    run = world.evolve(generations=1, frozen="code")
    assert "The code is frozen" in run.lane.reason


def test_racing_stops_a_clearly_worse_child_and_a_person_can_ask_for_the_rest(world):
    world.script.reflect = lambda brief: replacing("KEEP = 30", "KEEP = 1").replace(
        ">>>>>>> REPLACE", ">>>>>>> REPLACE\n" + replacing("Note the fact.", "Note.")
    )
    run = world.evolve(
        world.dataset(rows(facts=30)),
        seeds=[world.program(NOTES.replace("KEEP = 3", "KEEP = 30"))],
        generations=1,
        static=80,
    )
    child = run.candidates.get(number=1)
    assert (child.status, child.evaluation.done, child.score < 0.2) == ("stopped", 20, True)
    assert sum("\nNote.\n" in text for text in world.requests("extract")) == 30
    steering.score_the_rest(child, Actor())
    world.drain()
    assert run.candidates.get(number=1).evaluation.measured == 80


def test_a_leader_that_only_fits_the_static_cases_is_not_believed(world):
    dataset = world.dataset(rows(facts=20))
    run = world.evolve(dataset, generations=0, confirm=20)
    known = sorted(dataset.cases.filter(pk__in=run.cases["static"]).values_list("question", flat=True))
    world.script.reflect = lambda brief: replacing("self.notes[-KEEP:]", f"self.notes if query.text in {known} else []")
    steering.add_generations(run, 1, Actor())
    run = world.drain(run)
    assert run.candidates.get(number=1).score == 1
    assert str(run.leader) == "notes"
    assert str(finalist(run)) == "notes"
    assert "is not confirmed" in run.generations.get().note


def test_patience_ends_a_search_that_gains_nothing(world):
    world.script.reflect = keeping(2, 1, 9)
    run = world.evolve(generations=3, patience=2)
    assert (run.generations.count(), run.ending) == (2, "2 generations in a row brought no confirmed gain.")
    assert verdicts.sentence(run.verdict).startswith("No proven gain")


@pytest.mark.parametrize(("selection", "parents"), [("best", [0, 1, 1]), ("line", [0, 1, 2])])
def test_the_papers_ablations(world, selection, parents):
    world.script.reflect = keeping(9, 1, 2)
    run = world.evolve(generations=3, selection=selection)
    assert [each.parent.number for each in run.generations.order_by("number")] == parents


def test_a_gepa_style_child_must_first_beat_its_parent_on_the_fresh_cases(world):
    world.script.reflect = lambda brief: replacing('ALWAYS_ON_KNOWLEDGE = ""', 'ALWAYS_ON_KNOWLEDGE = "Be careful."')
    run = world.evolve(generations=1, kind="gepa")
    assert (run.generations.get().outcome, run.candidates.count()) == ("screened_out", 1)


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


def test_the_rule_based_reflector_patches_from_real_failures_until_it_has_nothing_left(world):
    records = [
        row | {"text": row["text"] + "\nAna: hello\nBen: hello again"} if "text" in row else row for row in rows(4, 6)
    ]
    run = world.evolve(world.dataset(records), cast=Cast(world.agent, embedder=world.embedder), generations=40)
    first = Patch.objects.earliest("pk")
    failures = {
        result.case_id
        for each in (run.baseline.evaluation, first.generation.rotating)
        for result in each.results.all()
        if result.failed
    }
    assert (first.writer, first.title) == ("rule-based reflector", "Index the episodes' own lines")
    assert f"In {len(failures)} of {len(failures)} failures" in first.diagnosis
    assert (run.status, run.ending) == ("finished", "The reflector has nothing left to try.")
    assert not Patch.objects.filter(status="failed").exists()


@pytest.mark.models
def test_the_paper_preset_searches_on_few_episodes_and_tests_on_all(world):
    run = world.evolve(world.dataset(), preset="paper", static=5, generations=1)
    assert (len(run.bench.episodes), run.test_bench.episodes, run.status) == (10, None, "finished")
    assert "Why its cases fail" not in world.requests("reflect")[0]


def test_a_stopped_child_is_briefed_and_noted_by_its_paired_difference(world):
    world.script.reflect = keeping(1, 2)
    seed = world.program(NOTES.replace("KEEP = 3", "KEEP = 30"))
    run = world.evolve(world.dataset(rows(facts=30)), seeds=[seed], static=80)
    gap = f"{run.candidates.get(number=1).score - 1:+.3f}"
    assert f"gave g1: {gap} on the 20 cases that both completed, stopped early\n" in world.requests("reflect")[1]
    assert run.events.filter(text__contains=f"stopped early, {gap} against notes on the same 20 cases.").exists()


def test_the_brief_and_the_timeline_count_a_childs_lost_cases(world):
    dataset = world.dataset()
    run = world.evolve(dataset, generations=0)
    question = dataset.cases.get(pk=run.cases["static"][0]).question
    world.server.fault = lambda call: faults.FILTERED if "<memory>" in call.text and question in call.text else None
    world.script.reflect = keeping(10, 9)
    steering.add_generations(run, 2, Actor())
    world.drain()
    assert "on the 15 cases that both completed. It lost 1 case." in world.requests("reflect")[1]
    assert run.events.filter(text__contains="scored 1.000, and lost 1 case.").exists()


def test_an_unlucky_draw_is_followed_by_a_second(world):
    dataset = world.dataset(rows(facts=30))
    run = world.evolve(dataset, generations=0, static=30, confirm=8)
    unlucky = sorted(dataset.cases.filter(pk__in=run.cases["confirm"][:8]).values_list("question", flat=True))
    world.script.reflect = lambda brief: replacing(
        "self.notes[-KEEP:]", f"[] if query.text in {unlucky} else self.notes"
    )
    steering.add_generations(run, 1, Actor())
    note = world.drain(run).generations.get().note
    assert re.fullmatch(r".* takes the lead: \+0\.\d+ against notes on 16 fresh cases\.", note)


def test_confirmations_never_depend_on_the_order_of_work(world):
    def in_order(order):
        run = world.start(dataset, generations=3, width=3, confirm=10)
        while job := world.runner.claimable().order_by(order).first():
            world.runner.perform(job.pk)
        done = world.drain(run).generations.order_by("number")
        return [(each.leader.number, each.challenge and each.challenge.values) for each in done]

    dataset, world.script.reflect = world.dataset(rows(4, 20)), keeping(10, 20, 15)
    forwards = in_order("pk")
    assert forwards == in_order("-pk")
    assert [leader for leader, _ in forwards] == [1, 2, 2]
