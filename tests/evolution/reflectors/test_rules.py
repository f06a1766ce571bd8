import pytest

from benchmarks.causes import Cause
from evolution.models import Patch
from evolution.reflectors.brief import Brief, Example
from evolution.reflectors.rules.remedies import ask_for_brevity
from evolution.reflectors.rules.symptoms import Symptoms
from providers.choices import Cast
from tests.scripted.models import NOTES, rows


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
    assert first.writer == "rule-based reflector"
    assert first.title == "Index the episodes' own lines"
    assert f"In {len(failures)} of {len(failures)} failures" in first.diagnosis
    assert run.status == "finished"
    assert run.ending == "The reflector has nothing left to try."
    assert not Patch.objects.filter(status="failed").exists()


@pytest.mark.parametrize(
    ("about", "asks"), [({}, True), ({"system_prompt": "{memory}"}, False), ({"judged": True}, False)]
)
def test_shorter_answers_are_not_asked_for_under_her_prompt_or_a_judge(about, asks):
    wordy = Example("Where?", "York", "I think that it may well be in York.", 0.2, Cause.WRONG_ANSWER)
    brief = Brief(parent="notes", source=NOTES, score=0.2, examples=(wordy,), **about)
    assert bool(ask_for_brevity(NOTES, Symptoms(brief))) == asks
