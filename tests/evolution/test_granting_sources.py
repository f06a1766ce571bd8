"""Naming a source, and granting it to a run."""

import json
from dataclasses import replace

import pytest

from evolution.control import tool_use
from evolution.library import packages
from evolution.models import Patch, Run
from evolution.policies import likeness
from programs import publishing
from providers import sources
from providers.models import Source
from teams.errors import Refused
from tests.scripted.models import LEAN, replacing
from tests.scripted.source import LOOKING

pytestmark = pytest.mark.searches


@pytest.fixture
def source(world, wiki):
    return sources.add(world.team, "wiki", wiki.address + "&key=hushhush", world.owner)


@pytest.fixture
def cast(world, source):
    return replace(world.cast, sources=(source,))


def test_an_admin_adds_a_source_and_tests_it(world, wiki):
    page = world.client().post("/connections/sources/new/", {"name": "wiki", "address": wiki.address})
    assert "The first is: Result 1" in world.client().post(f"{page.url}test/", {"query": "kettle"}).text


def test_a_member_cannot_add_one(world, wiki):
    page = world.client(world.person("member")).post(
        "/connections/sources/new/", {"name": "a", "address": wiki.address}
    )
    assert page.status_code == 403


def test_an_address_is_neither_shown_nor_stored_in_the_clear(world, source):
    pages = [world.client().get(url).text for url in ("/connections/", source.get_absolute_url(), "/runs/new/")]
    assert "hushhush" not in repr([pages, list(Source.objects.values())])


def test_the_form_warns_that_queries_carry_text_out(world, source):
    assert "any text of the dataset" in world.client().get("/runs/new/").text


def test_the_form_grants_what_is_ticked(world, source):
    given = {"dataset": f"{world.dataset().name}@1", "preset": "quick", "agent": world.agent.pk, "sources": source.pk}
    world.client().post("/runs/new/", given)
    assert Run.objects.get().bench.sources == (source,)


def test_a_fork_starts_with_the_same_sources(world, source, cast):
    run = world.evolve(cast=cast, generations=0)
    assert world.client().get(f"/runs/{run.pk}/fork/").context["form"]["sources"].value() == [str(source.pk)]


def test_a_command_is_granted_only_the_sources_that_it_names(world, wiki, source, monkeypatch):
    monkeypatch.setenv("MSTAR_SOURCES", json.dumps({"handbook": wiki.address}))
    assert sources.for_command(world.team, []) == ()
    assert sources.for_command(world.team, ["wiki"]) == (source,)
    assert [each.name for each in sources.for_command(world.team, ["handbook"])] == ["handbook"]


def test_an_unknown_source_is_refused_with_those_that_exist(world, source):
    with pytest.raises(Refused, match="It has: wiki"):
        sources.named(world.team, ["wika"])


def test_a_patch_that_starts_to_look_up_waits_for_review_and_sends_nothing(world, wiki, cast):
    world.script.reflect = lambda brief: replacing("self.notes[-KEEP:]", 'self.toolkit.lookup("wiki", "notes")')
    world.evolve(cast=cast, seeds=[world.program(LEAN)], generations=1, review="flagged", tool_steps=0)
    assert Patch.objects.get().flags[0].startswith("Starts to use the source wiki")
    assert wiki.paths == []


@pytest.mark.parametrize("review", ["flagged", "every"])
def test_a_draft_makes_no_first_lookup_before_its_review(world, wiki, cast, review):
    run = world.evolve(cast=cast, seeds=[world.program(LEAN)], external=True, review=review)
    for tool, more in (("rehearse", {}), ("try_draft", {"cases": ["c1"]})):
        with pytest.raises(Refused, match="before its first lookup"):
            tool_use.use_tool(run, tool, {"patch": LOOKING, **more})
    assert wiki.paths == []


def test_with_no_review_a_draft_may_look_things_up(world, wiki, cast):
    run = world.evolve(cast=cast, seeds=[world.program(LEAN)], external=True)
    tool_use.use_tool(run, "try_draft", {"patch": LOOKING, "cases": ["c1"]})
    assert wiki.paths


def test_a_lookup_that_the_code_does_not_show_is_not_granted(world, wiki, cast):
    hidden = LOOKING.replace("self.toolkit.lookup", 'getattr(self.toolkit, "look" + "up")')
    assert likeness.flags(hidden, LEAN, {}, [], []) == []
    assert "ValueError" in str(world.evaluate(hidden, cast=cast, cases=1).results.get().trace)
    assert wiki.paths == []


def test_a_published_program_keeps_its_sources_when_served_and_as_a_baseline(world, cast):
    plan = world.plan()
    program = world.evaluate(LOOKING, plan.dataset, cast=cast, cases=1).program
    publishing.publish(program, "support", world.owner)
    assert packages.memory_class(program, "support").scored.sources == ["wiki"]
    plan = replace(plan, baseline=program)
    with pytest.raises(Refused, match="published with the source wiki"):
        plan.check()
    replace(plan, cast=cast).check()


def test_a_patch_that_goes_on_looking_up_is_not_flagged_for_it():
    assert likeness.flags(LOOKING.replace("KEEP = 3", "KEEP = 4"), LOOKING, {}, [], []) == []


@pytest.mark.parametrize("granted", [True, False])
def test_the_reflector_is_told_of_sources_only_where_they_are_granted(world, cast, granted):
    world.evolve(cast=cast if granted else None, generations=1)
    assert ("toolkit.lookup" in world.requests("reflect")[0]) == granted


@pytest.mark.parametrize("own", ["self.index.lookup(a)", "self.index.lookup(a, b)", "self.index.lookup[a]"])
def test_a_parents_own_lookup_does_not_hide_the_toolkits(own):
    helper = f"\ndef find(self, a, b):\n    return {own}\n"
    assert likeness.flags(LOOKING + helper, LEAN + helper, {}, [], [])[0].startswith("Starts to use the source wiki")


def test_a_lookup_that_cannot_be_the_toolkits_is_not_flagged():
    assert likeness.flags(LEAN.replace("self.notes[-KEEP:]", "self.index.lookup(query)"), LEAN, {}, [], []) == []


def test_a_source_that_is_named_by_keyword_does_not_hide_another():
    parent = LOOKING.replace('"wiki", query.text', 'query=query.text, source="wiki"')
    assert "source shop" in likeness.flags(parent.replace('"wiki"', '"shop"'), parent, {}, [], [])[0]
