from dataclasses import replace

import pytest

from benchmarks.data.production import again
from programs import publishing
from tests.scripted.models import rows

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
