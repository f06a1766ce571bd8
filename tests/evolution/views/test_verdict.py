from dataclasses import replace

import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from benchmarks.models import Evaluation
from evolution.control import reviews, steering
from evolution.models import Patch
from evolution.search import testing, verdicts
from evolution.views import changes, gain_plot, shifts
from evolution.views.lineage import Lineage
from tests.scripted.models import LEAN, replacing, rows

pytestmark = pytest.mark.searches


@pytest.fixture
def evolve(world):
    def evolve(**settings):
        """The child keeps all notes but the last, so it fixes five cases of a scope and breaks one."""
        world.script.reflect = lambda brief: replacing("KEEP = 3", "KEEP = 9", "Keep more").replace(
            "KEEP = 3\n=======\nKEEP = 9", f"{READ}[-KEEP:])\n=======\n{READ}[:-1])"
        )
        records = [each | {"split": "train" if each["scope"] == "house0" else "test"} for each in rows(4, 8)]
        return world.evolve(world.dataset(records), seeds=[world.program(LEAN)], generations=1, **settings)

    return evolve


READ = '        return "\\n".join(self.notes'


def page(world, run, **query):
    return world.client().get(f"/runs/{run.pk}/verdict/", query)


def test_the_gain_is_drawn_overall_and_by_category(world, evolve):
    run = evolve()
    plot = page(world, run).context["plot"]
    assert [row.name for row in plot.rows] == ["All cases", "even", "odd"]
    assert plot.rows[0].mean == pytest.approx(50 + 47 * 0.5 / plot.reach, abs=0.1)
    assert all(0 < row.low <= row.mean <= row.high < 100 for row in plot.rows)


def test_the_verdict_credits_the_recall_names_a_better_reference_and_offers_the_blind_sample(world, evolve):
    run = evolve(references="full-context")
    text = page(world, run).text
    assert "all of the gain comes from what the memory recalls" in text
    assert "The ready-made full-context scores 1.000, above the " in text
    assert f"/evaluations/{run.verdict.best.pk}/marks/" in text


def test_only_a_proven_gain_is_green(world, evolve):
    run = evolve()
    assert 'verdict proven"' in page(world, run).text
    assert 'svg class="good"' in page(world, run).text
    Evaluation.objects.filter(pk=run.verdict.best_id).update(seen=1)
    assert 'verdict proven"' not in page(world, run).text
    assert 'class="good"' not in page(world, run).text


def test_the_page_chooses_a_finalist_again_only_after_steering(world, evolve, monkeypatch):
    run, chosen, finalist = evolve(), [], testing.finalist
    monkeypatch.setattr(testing, "finalist", lambda run: chosen.append(run) or finalist(run))
    assert page(world, run).context["untested"] is None
    assert chosen == []
    steering.retire(run.leader, True, steering.Actor())
    assert [page(world, run).context["untested"] for _ in range(2)] == [run.baseline] * 2
    assert len(chosen) == 1
    Evaluation.objects.filter(pk=run.baseline.evaluation_id).update(finished_at=timezone.now())  # with no new line
    page(world, run)
    assert len(chosen) == 2


def test_the_counts_name_the_cases_that_were_lost(evolve):
    run = evolve()
    Evaluation.objects.filter(pk=run.verdict.best_id).update(lost=[[0, 0, "refused"]])
    test = run.tests.get()
    assert "rightly (1 more could not be measured), against" in verdicts.answer(test)
    assert "(1 more could not be measured)" in render_to_string("parts/scored.html", {"evaluation": test.best})


def test_the_line_of_the_best_ends_at_a_leader_that_was_chosen_after_the_last_generation(evolve):
    run = evolve()
    run.generations.update(leader=run.baseline)
    assert run.leader.score > run.baseline.score
    assert Lineage(run).series().best[-1] == (1, run.leader.score)


def test_a_category_that_got_worse_is_red(evolve):
    test = evolve().verdict
    worse = shifts.Category("a", 9, 1, 0, replace(test.gain, mean=-0.5, low=-0.9, high=-0.1))
    assert gain_plot.plot(test, [worse, worse]).rows[1].tone == "bad"


def test_each_patch_shows_who_approved_it(world, evolve):
    run = evolve(review="every")
    reviews.decide(Patch.objects.get(), "approve", world.person("second"))
    text = page(world, world.drain(run)).text
    assert "Keep more" in text
    assert "Approved by second." in text


def test_a_program_from_another_seed_says_so(world, evolve):
    found = changes.between(world.program(name="other"), evolve().leader.program)
    assert not found.from_baseline
    assert [step.title for step in found.steps] == ["Keep more"]


def test_test_cases_are_the_examples_only_while_the_search_is_over(world, evolve):
    run = evolve()
    fixed, broken = page(world, run).context["examples"].pairs
    assert [fixed.count, broken.count] == [15, 3]
    assert [result.score for result in (*fixed.results, *broken.results)] == [0, 1, 1, 0]
    assert fixed.results[0].case.question in page(world, run).text
    steering.add_generations(run, 1, steering.Actor())
    text = page(world, run).text
    assert "Fixed: 5 open cases" in text
    assert [case for case in run.bench.dataset.cases.filter(sealed=True) if case.question in text] == []


def test_the_monthly_cost_follows_the_traffic(world, evolve):
    world.price(2.0)
    run = evolve()
    costs = page(world, run, reads=500, writes=0).context["costs"]
    tokens = 500 * 30 * run.verdict.best.read_cost["tokens"]
    assert costs.rows[1].tokens == round(tokens)
    assert costs.rows[1].dollars == pytest.approx(tokens * 2 / 1e6)
    assert costs.difference > 0


def test_an_unknown_price_and_a_bad_traffic_say_so(world, evolve):
    text = page(world, evolve(), reads="many").text
    assert "price unknown" in text
    assert "Enter a whole number" in text
