import re
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest

from benchmarks.models import Case, CaseResult
from evolution.reporting.themes import themes_of
from teams.models import Role
from tests.scripted.models import rows

pytestmark = [pytest.mark.database, pytest.mark.searches]


@pytest.fixture
def run(world):
    return world.evolve(world.dataset(rows(2, 10)), generations=0)


def page(world, run, user=None):
    return world.client(user).get(f"/runs/{run.pk}/failures/")


def shown_cases(response):
    return {each.case for card in response.context["cards"] for each in card.theme.failures}


def test_themes_share_out_the_lost_score_with_the_most_costly_first(run):
    evaluation = run.leader.evaluation
    evaluation.results.filter(pk=evaluation.results.filter(score=0).first().pk).update(cause="cut")
    themes = themes_of(evaluation.results.all())
    assert sum(theme.cost for theme in themes) == pytest.approx(1 - evaluation.score)
    assert {(t.cause, t.category) for t in themes[:-1]} == {("not_retrieved", "odd"), ("not_retrieved", "even")}
    assert themes[-1].cause == "cut"


def test_a_case_that_was_not_measured_is_in_no_theme(run):
    run.leader.evaluation.results.filter(score=0).update(score=None)
    assert themes_of(run.leader.evaluation.results.all()) == []


def test_it_makes_no_call(world, run):
    calls = len(world.server.calls)
    assert shown_cases(page(world, run))
    assert len(world.server.calls) == calls


def test_one_click_pins_the_example(world, run):
    response = page(world, run)
    fields = dict(re.findall(r'name="(case|next)" value="([^"]+)"', response.text)[:2])
    after = world.client().post(f"/runs/{run.pk}/steer/pin/", fields, follow=True)
    run.refresh_from_db()
    assert run.pinned == [response.context["cards"][0].theme.example.case]
    assert after.text.count(">Unpin<") == 1


def test_guidance_names_the_pattern_and_no_answer(world, run):
    response = page(world, run)
    link = unescape(re.search(r'href="([^"]+guidance=[^"]+)"', response.text)[1])
    [guidance], card = parse_qs(urlsplit(link).query)["guidance"], response.context["cards"][0]
    assert card.theme.category in guidance
    assert "not retrieved" in guidance
    assert card.example.case.answer not in guidance


def test_a_viewer_is_offered_no_action(world, run):
    assert "Pin the example" not in page(world, run, world.person("viewer", Role.VIEWER)).text


def test_no_sealed_or_confirmation_case_shows(world, run):
    sealed, confirming, *others = shown_cases(page(world, run))
    Case.objects.filter(pk=sealed).update(sealed=True)
    run.cases["confirm"] = [confirming]
    run.save()
    assert shown_cases(page(world, run)) == set(others)
    assert shown_cases(world.client().get(run.leader.evaluation.get_absolute_url())) == set(others)
    assert not {sealed, confirming} & set(world.client().get(f"/runs/{run.pk}/grid/").context["grid"].cases)


def test_a_final_test_has_no_themes(world, run):
    assert CaseResult.objects.filter(evaluation=run.verdict.best, score=0).exists()
    assert shown_cases(world.client().get(run.verdict.best.get_absolute_url())) == set()


@pytest.mark.parametrize("name", ["failures", "grid"])
def test_a_run_that_has_not_begun_says_what_will_come(world, name):
    assert " yet. " in world.client().get(f"/runs/{world.start().pk}/{name}/").text
