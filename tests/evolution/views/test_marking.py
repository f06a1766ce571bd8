import re

import pytest

from benchmarks.data import curation
from benchmarks.evaluation import marking
from benchmarks.models import Case, Dataset
from benchmarks.overrulings import OVERRULED
from teams.errors import Refused
from tests.scripted.models import NOTES, read_off, rows

pytestmark = [pytest.mark.database, pytest.mark.searches]


@pytest.fixture
def scored(world):
    """An evaluation by a judge, whose answers are sentences. Some are right, and some wrong."""
    world.script.answer = lambda call: f"I think: {read_off(call)}"
    return world.evaluate(dataset=world.dataset(rows(2, 10), scorer="judge"))


def press(client, result, choice):
    [name] = re.findall(rf'name="(answer-\w+)" value="{choice}"', client.get(result.get_absolute_url()).text)
    return client.post(f"/results/{result.pk}/overrule/", {name: choice}, follow=True).text


def scores(evaluation):
    return {(row.case.scope.name, row.case.key): row.score for row in evaluation.results.all()}


def newest():
    return Dataset.objects.latest("version")


def test_an_overruling_counts_for_any_program_in_new_work_and_changes_no_stored_score(world, scored):
    client, before = world.client(), scores(scored)
    result = scored.results.filter(score=0, case__sealed=False).first()
    name = (result.case.scope.name, result.case.key)
    assert "ruled that this answer is right" in press(client, result, "right")
    other, calls = world.program(f"{NOTES}\n# another\n", "other"), len(world.server.calls)
    assert scores(world.evaluate(other, newest())) == before | {name: 1}
    assert len(world.server.calls) == calls
    assert scores(scored) == scores(world.evaluate(other, scored.bench.dataset)) == before
    assert curation.outdated(result.case) == ""

    press(client, result, "wrong")
    assert scores(world.evaluate(other, newest())) == before


def test_an_overruling_ends_when_the_reference_is_corrected(world, scored):
    result = scored.results.filter(score=0, case__sealed=False).first()
    marking.overrule(result, right=True, by=world.owner)
    curation.change(result.case, result.case.record.accepting(["elsewhere"]), world.owner)
    assert scores(world.evaluate(dataset=newest())) == scores(scored)
    with pytest.raises(Refused, match="changed or excluded"):
        marking.overrule(result, right=True, by=world.owner)


def test_a_sealed_score_is_never_overruled(world, scored):
    result = scored.results.filter(score=0, case__sealed=True).first()
    key = marking.key_of(result)
    page = world.client().post(f"/results/{result.pk}/overrule/", {f"answer-{key}": "right"}, follow=True).text
    assert "cannot be overruled" in page
    assert "Count this answer" not in page
    assert newest().version == 1
    Case.objects.filter(pk=result.case_id).update(extra={OVERRULED: {key: True}})  # as if a file had brought it
    assert scores(world.evaluate(dataset=newest())) == scores(scored)


def test_a_blind_sample_measures_the_judge_and_changes_no_score(world, scored):
    client, address, before = world.client(), f"/evaluations/{scored.pk}/marks/", scores(scored)
    page, sample = client.get(address).text, marking.sample(scored)
    assert re.findall(r'name="answer-(\w+)" value="right"', page) == list(sample)
    assert "/results/" not in page
    assert "No answer was marked" in client.post(address, follow=True).text
    assert "have changed" in client.post(address, {"answer-0": "right"}, follow=True).text

    page = client.post(address, {f"answer-{key}": "right" for key in sample}, follow=True).text
    failed = [each for each in sample.values() if each.failed]
    assert 0 < len(failed) < len(sample) == 10
    figure = f"The judge agrees with your team on {10 - len(failed)} of 10"
    assert figure in page
    assert set(re.findall(r'href="/results/(\d+)/"', page)) == {str(each.pk) for each in failed}
    assert (scores(scored), newest().version) == (before, 1)

    marking.overrule(next(each for each in failed if not each.case.sealed), right=True, by=world.owner)
    again = world.evaluate(dataset=newest())
    assert figure in client.get(again.get_absolute_url()).text
    assert marking.sample(again).keys().isdisjoint(sample)
