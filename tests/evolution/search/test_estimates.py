from dataclasses import replace

import pytest

from benchmarks.data import datasets
from evolution.control import comparisons
from evolution.search import estimates
from programs import catalogue
from providers.billing.caps import Caps
from providers.choices import choose
from tests.scripted.models import LEAN, rows
from tests.scripted.server import Fault

pytestmark = pytest.mark.searches

THOUGHTFUL = Fault(usage={"output": 2_000, "reasoning": 1_990})


def comparing(world, name, dataset, cast=None):
    return comparisons.ComparisonPlan([catalogue.builtin(world.team, name)], [dataset], cast or world.cast, "all", 10)


def performed(world, plan):
    account = comparisons.start(plan).account
    world.drain()
    account.refresh_from_db()
    return account


@pytest.mark.parametrize("name", ["sample", "locomo"])
def test_the_estimate_holds_the_real_number_of_calls(world, request, name):
    path = name if name == "sample" else str(request.getfixturevalue("samples") / "locomo")
    plan = world.plan(datasets.find(world.team, path), generations=3, static=12, test=12, confirm=6)
    estimate = plan.estimate()
    world.evolve(plan.dataset, generations=3, static=12, test=12, confirm=6)
    assert estimate.low.calls <= len(world.server.calls) <= estimate.high.calls <= 3 * estimate.low.calls
    assert estimate.low.cost is None


def test_full_context_is_priced_at_what_the_scope_holds(world):
    world.price()
    plan = comparing(world, "full-context", world.dataset(rows(1, 100)))
    estimate = plan.estimate()
    assert estimate.low.cost <= performed(world, plan).spent <= estimate.high.cost < 0.03


def test_embedding_calls_are_counted(world):
    plan = comparing(world, "vector-search", world.dataset(rows(1, 300)))
    estimate, calls = plan.estimate(), performed(world, plan).calls
    assert 20 < calls <= estimate.high.calls <= calls + 3


@pytest.mark.parametrize(
    ("name", "options", "tokens"),
    [
        ("gpt-6.1-terra", {}, 400),
        ("gpt-6.1-terra", {"reasoning_effort": "none"}, 0),
        ("x", {"reasoning_effort": "high"}, 1_200),
    ],
)
def test_assumed_reasoning_raises_only_the_top_of_the_range(world, name, options, tokens):
    dataset, cast = world.dataset(), replace(world.cast, agent=choose(world.team, world.connection, name, options))
    plain, reasoning = (comparing(world, "no-memory", dataset, each).estimate() for each in (world.cast, cast))
    assert reasoning.high.tokens - plain.high.tokens == pytest.approx(10 * tokens * 1.4, abs=1)
    assert reasoning.low.tokens == pytest.approx(plain.low.tokens, abs=1)


def test_reasoning_that_was_seen_enters_the_next_estimate_at_every_stage(world):
    world.price()
    world.server.fault, dataset = THOUGHTFUL, world.dataset()
    performed(world, comparing(world, "no-memory", dataset))
    plan = comparisons.ComparisonPlan([world.program()], [dataset], world.cast, "all", 10)
    estimate = plan.estimate()
    assert estimate.low.cost <= performed(world, plan).spent <= estimate.high.cost


def test_the_reserve_follows_the_usage_seen_and_pays_for_the_final_test(world):
    world.price()
    world.server.fault = THOUGHTFUL
    run, held = world.start(world.dataset(rows(6, 4)), caps=Caps(cost=50), generations=1), []
    while not run.tests.exists():
        held.append(run.account.held_cost)
        run = world.drain(run, jobs=1)
    before = run.account.spent
    needed = world.drain(run).account.spent - before
    assert next(filter(None, held)) < needed <= held[-1] < 3 * needed


def test_the_reserve_holds_extraction_only_for_a_program_that_extracts(world):
    dataset, extracting = world.dataset(rows(4, 8)), world.program().source
    plan = world.plan(dataset, seeds=[world.program(LEAN, "lean")])
    load = estimates.Load(plan.bench(), list(dataset.cases.values_list("pk", flat=True)))
    plain, dear = (estimates.final_test(load, LEAN, best, plan.settings).calls for best in (LEAN, extracting))
    assert plain == 3 * load.cases
    assert dear >= plain + load.episodes


def test_the_reserve_is_revised_after_each_generation(world):
    world.price()
    run = world.start(world.dataset(rows(6, 6)), caps=Caps(cost=50), width=1)
    while run.baseline is None:
        run = world.drain(run, jobs=1)
    before, world.server.fault = run.account.held_cost, THOUGHTFUL
    while not run.generations.filter(state="done").exists():
        run = world.drain(run, jobs=1)
    assert run.account.held_cost > 2 * before


def test_a_reserve_that_outgrows_the_cap_pauses_the_search(world):
    world.price()
    world.server.fault = THOUGHTFUL
    run = world.evolve(world.dataset(rows(6, 4)), caps=Caps(cost=0.13))
    assert run.baseline
    assert "The final test may take $0.12, which is more than is left of the cap" in run.lane.reason


def test_the_ledger_shows_what_is_still_to_come(world):
    world.price()
    world.server.fault = THOUGHTFUL
    run = world.start(world.dataset(rows(6, 4)))
    while run.baseline is None:
        run = world.drain(run, jobs=1)
    estimate, before, page = estimates.still_to_come(run), run.account.spent, f"{run.get_absolute_url()}spend/"
    assert "Still to come" in world.client().get(page).text
    assert estimate.low.cost <= world.drain(run).account.spent - before <= estimate.high.cost
    assert "Still to come" not in world.client().get(page).text
