"""Cases that a model's failure touched: how they count, how they are shown, and trying them again."""

import re

import pytest

from benchmarks.claims import Scores
from benchmarks.evaluation import losses
from benchmarks.statistics import Mark
from evolution.control import comparisons, editing, retrying, steering
from evolution.library import sharing
from evolution.models import FinalTest
from evolution.policies.evidence import Evidence
from evolution.policies.final_pick import Entrant, ranking
from evolution.reporting import reports
from evolution.views import public_report
from teams.errors import Conflict
from tests.scripted import server as faults
from tests.scripted.models import LEAN, NOTES, between, replacing, rows
from workers.models import Job

pytestmark = pytest.mark.searches

WORDY = LEAN.replace("Answer briefly.", "Think aloud.")


def keeping(count, source=LEAN):
    return source.replace("KEEP = 3", f"KEEP = {count}")


def overruns_when_it_does_not_know(call):
    if "Think aloud." not in call.text or "<memory>" not in call.text:
        return None
    thing = re.search(r"Where is the (\w+)", call.text)[1]
    return None if thing in between(call.text, "memory") else faults.CUT


@pytest.fixture
def ranked(world):
    """One program is right on 0.8 of all cases, and the other on all of the half that it does not lose."""
    world.server.fault = overruns_when_it_does_not_know
    programs = [world.program(keeping(5, WORDY), "wordy"), world.program(keeping(8), "steady")]
    comparison = comparisons.start(comparisons.ComparisonPlan(programs, [world.dataset(rows(2))], world.cast, "all"))
    world.drain()
    return comparison


def board(comparison):
    [places] = comparisons.leaderboards(comparison).values()
    return [place.evaluation for place in places]


def test_a_perfect_score_on_half_the_cases_ranks_below_a_good_one_on_all(ranked):
    assert [(str(each.program), each.score) for each in board(ranked)] == [("steady", 0.8), ("wordy", 1.0)]


def test_the_losses_are_named_on_every_page_that_shows_the_score(world, ranked):
    steady, wordy = board(ranked)
    pages = [ranked, wordy, wordy.program]
    addresses = [*(page.get_absolute_url() for page in pages), f"/evaluations/{wordy.pk}/against/{steady.pk}/"]
    words = "10 of 20 cases were lost: the model&#x27;s reply ran past its output limit"
    assert [address for address in addresses if words not in world.client().get(address).text] == []


def test_the_losses_are_in_the_json(ranked):
    report = reports.evaluation_report(board(ranked)[1])
    assert report["lost_causes"] == {"cut": 10}
    assert report["assured"] == 0.5


def test_a_retry_pays_for_the_lost_cases_alone(world, ranked):
    wordy, calls = board(ranked)[1], len(world.server.calls)
    world.server.fault = lambda call: None
    for _ in range(2):
        world.client().post(f"/evaluations/{wordy.pk}/retry/")
    world.drain()
    wordy.refresh_from_db()
    assert len(world.server.calls) - calls == 10
    assert wordy.score == 0.5
    assert losses.describe(wordy) == ""


def test_a_retry_that_fails_again_changes_nothing(world, ranked):
    wordy = board(ranked)[1]
    retrying.retry_lost(wordy)
    world.drain()
    assert board(ranked)[1].values == wordy.values
    assert not Job.objects.filter(due=True).exists()


def test_there_is_nothing_to_retry_where_nothing_was_lost(ranked):
    with pytest.raises(Conflict, match="no lost case"):
        retrying.retry_lost(board(ranked)[0])


@pytest.fixture
def tested(world):
    """The child is better on the open cases. On the sealed ones it is worse, and loses those that it would fail."""
    records = rows(6)
    sealed = {"house2", "house3", "house4", "house5"}
    for record in (each for each in records if "question" in each):
        record["split"] = "test" if record["scope"] in sealed else "train"
    only_at_home = 'self.notes[-(10 if "0x" in self.notes[0] or "1x" in self.notes[0] else 7) :]'
    world.server.fault = overruns_when_it_does_not_know
    run = world.evolve(world.dataset(records), seeds=[world.program(keeping(8))], generations=0)
    editing.write_child(
        run.baseline.program, run, WORDY.replace("self.notes[-KEEP:]", only_at_home), "Child", world.owner
    )
    return world.drain(run)


def test_a_child_that_loses_what_it_would_fail_is_not_proven(tested):
    test = reports.run_report(tested)["test"]
    assert test["lost"]["best"] == 12
    assert test["gain"] == 0
    assert test["low"] < -0.1
    assert test["proven"] is False
    assert test["asked"] == 40


def test_the_verdict_and_its_public_report_name_the_losses(world, tested):
    addresses = [tested.get_absolute_url(), f"/runs/{tested.pk}/verdict/"]
    page = public_report.html(public_report.report(tested, public_report.Choices()))
    addresses.append(sharing.share(tested, world.owner, page, with_text=False).get_absolute_url())
    assert [each for each in addresses if "12 of 40 test cases were lost" not in world.client().get(each).text] == []


def test_a_retry_brings_the_verdict_up_to_date_with_no_new_use_of_the_test(world, tested):
    world.server.fault, tests = lambda call: None, FinalTest.objects.count()
    retrying.retry_run(tested)
    verdict = world.drain(tested).verdict
    assert verdict.gain.mean == pytest.approx(-0.1)
    assert FinalTest.objects.count() == tests
    assert "The verdict is now: " in tested.events.latest("pk").text


def filter_extractions(world, numbers):
    world.server.fault = lambda call: (
        faults.FILTERED if "<episode" in call.text and re.search(rf"0x[{numbers}] ", call.text) else None
    )


def without_evidence(**changes):
    """Each answer is in one episode alone."""
    return [
        record
        for n in range(10)
        for record in (
            {"text": f"The thing0x{n} is in the room{n}."},
            {"question": f"Where is the thing0x{n}?", "answer": f"room{n}", **changes},
        )
    ]


def test_with_no_evidence_column_a_case_is_lost_with_the_episode_that_holds_its_answer(world):
    filter_extractions(world, "0-4")
    evaluation = world.evaluate(keeping(10, NOTES), world.dataset(without_evidence()))
    assert evaluation.measured == 5
    assert "The model failed on 5 of 10 writes" in losses.describe(evaluation)


def test_cases_that_cannot_be_traced_are_all_lost_with_many_episodes(world):
    filter_extractions(world, "0-4")
    assert world.evaluate(keeping(10, NOTES), world.dataset(without_evidence(answer="yes"))).status == "not_measured"


def test_with_few_episodes_lost_such_cases_keep_their_score_and_get_a_warning(world):
    filter_extractions(world, "0")
    evaluation = world.evaluate(keeping(10, NOTES), world.dataset(without_evidence(answer="yes")))
    assert evaluation.measured == 10
    assert "The model failed on 1 of 10 writes" in losses.describe(evaluation)


def test_a_retry_writes_the_lost_episodes(world):
    filter_extractions(world, "0-6")
    evaluation = world.evaluate(keeping(10, NOTES), world.dataset(without_evidence()))
    world.server.fault = lambda call: None
    retrying.retry_lost(evaluation)
    world.drain()
    evaluation.refresh_from_db()
    assert evaluation.score == 1
    assert evaluation.error == ""


def filter_answers(world, pattern):
    world.server.fault = lambda call: (
        faults.FILTERED
        if "Think aloud." in call.text and "<memory>" in call.text and re.search(pattern, call.text)
        else None
    )


def test_the_verdict_is_against_the_seed_that_is_best_after_a_retry(world):
    filter_answers(world, r"Where is the \w+x[0-7]")
    seeds = [world.program(LEAN, "weak"), world.program(keeping(10, WORDY), "strong")]
    run = world.evolve(world.dataset(rows(1)), seeds=seeds, external=True)
    assert str(run.baseline) == "weak"
    world.server.fault = lambda call: None
    retrying.retry_run(run)
    steering.finish_now(run, steering.Actor())
    assert str(world.drain(run).verdict.baseline.program) == "strong"


def test_a_child_that_lost_its_race_to_a_filter_can_be_scored_after_a_retry(world):
    filter_answers(world, "Where is")
    world.script.reflect = lambda brief: replacing("Answer briefly.", "Think aloud.")
    run = world.evolve(world.dataset(rows(3, 30)), seeds=[world.program(keeping(30))], generations=1, static=42)
    steering.stop(run, steering.Actor())
    world.server.fault = lambda call: None
    retrying.retry_run(run)
    world.drain()
    steering.score_the_rest(run.candidates.get(number=1), steering.Actor())
    assert world.drain(run).candidates.get(number=1).score == 1


def test_confirmation_cases_that_both_lost_do_not_bar_a_better_child():
    static, lost = range(40), dict.fromkeys(range(40, 60), 0)
    entrants = [
        Entrant(number, parent, Evidence(Scores({case: Mark(0, value) for case in static}), Scores({}, lost)))
        for number, parent, value in ((1, None, 0.0), (2, 1, 1.0))
    ]
    assert ranking(entrants, baseline=1)[0] == 2
