from dataclasses import replace
from importlib import import_module

import pytest
from django.apps import apps

from evolution.models import Run
from evolution.reporting import reports
from evolution.settings import Settings
from providers import sources
from providers.choices import Cast, builtin_reader
from tests.scripted.models import LEAN, rows

pytestmark = pytest.mark.searches


@pytest.mark.parametrize(
    ("preset", "reader", "first", "references"),
    [
        ("quick", False, "hybrid-search", "vector-search"),
        ("default", True, "hybrid-search", "vector-search"),
        ("paper", False, "vector-search", ""),
    ],
)
def test_the_usual_seeds(world, preset, reader, first, references):
    plan = world.plan(preset=preset, cast=Cast(builtin_reader(world.team)) if reader else None)
    plan = replace(plan, seeds=())
    assert plan.usable_seeds()[0].name == first
    assert plan.whole_settings().references == references


@pytest.mark.parametrize(
    ("preset", "granted", "looks_up"), [("quick", True, True), ("quick", False, False), ("paper", True, False)]
)
def test_a_granted_source_adds_a_seed_that_uses_it(world, wiki, preset, granted, looks_up):
    source = sources.add(world.team, "wiki", wiki.address, world.owner)
    plan = world.plan(preset=preset, cast=replace(world.cast, sources=(source,) if granted else ()))
    assert ("lookup-search" in [seed.name for seed in replace(plan, seeds=()).usable_seeds()]) == looks_up


def test_the_verdict_shows_a_known_design_for_scale(world):
    run = world.evolve(
        world.dataset(rows(1, 6)), seeds=[world.program(LEAN)], generations=0, references="hybrid-search"
    )
    assert reports.run_report(run)["test"]["references"] == {"hybrid-search": 1}
    assert "For scale" in world.client().get(f"/runs/{run.pk}/verdict/").text


def test_a_run_that_was_stored_before_rehearsals_and_tools_goes_on_without_them(world):
    world.start()
    Run.objects.update(stored_settings={"preset": "default", "merging": True})
    import_module("evolution.migrations.0015_fill_settings").fill(apps, None)
    assert Run.objects.get().settings == Settings(rehearsals=False, tool_steps=0, wide_brief=False, merging=True)
