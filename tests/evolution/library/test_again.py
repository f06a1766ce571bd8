from dataclasses import replace

import pytest

from evolution.library import again
from programs import publishing
from providers import sources
from tests.scripted.models import NOTES, rows

PROMPT = "You are the shop's assistant.\n{memory}"


@pytest.mark.parametrize("page", ["program", "dataset"])
def test_the_form_has_her_endpoint_and_her_system_prompt(world, page):
    program, dataset = world.program(), world.dataset(rows(1, 2))
    world.evaluate(program, dataset, cast=replace(world.cast, answerer=world.reflector, system_prompt=PROMPT))
    publishing.publish(program, "support", world.owner)
    offer = again.for_program(program) if page == "program" else again.for_dataset(dataset)[0]
    form = world.client().get(offer.url).context["form"]
    assert form["answerer"].value() == str(world.reflector.pk)
    assert form["system_prompt"].value() == PROMPT


def test_the_form_grants_the_sources_that_it_was_scored_with(world, wiki):
    program, source = world.program(), sources.add(world.team, "wiki", wiki.address, world.owner)
    world.evaluate(program, world.dataset(rows(1, 2)), cast=replace(world.cast, sources=(source,)))
    publishing.publish(program, "support", world.owner)
    form = world.client().get(again.for_program(program).url).context["form"]
    assert form["sources"].value() == [str(source.pk)]


@pytest.mark.parametrize("labelled", [0, 1])
def test_every_versions_page_starts_from_the_one_in_production(world, labelled):
    world.dataset(rows(1, 2))
    programs = [world.program(), world.program(NOTES + "\n# changed\n")]
    for index, program in enumerate(programs):
        publishing.publish(program, "support", world.owner, production=index == labelled)
    for program in programs:
        page = world.client().get(f"/programs/{program.pk}/")
        assert f"Evolve again from production (support@{labelled + 1})" in page.text
        assert f"seed={programs[labelled].pk}&" in page.context["again"].url
