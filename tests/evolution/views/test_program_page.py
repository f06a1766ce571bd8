"""A program's page leads to publishing and deploying, and shows where the program came from."""

import pytest

from programs import publishing
from programs.models import Program, Version
from tests.scripted.models import NOTES, rows


def child_of(world, parent):
    source = f"{NOTES}\n# after {parent}\n"
    return Program.objects.create(team=world.team, name=f"c{parent.pk}", title="A child", source=source, parent=parent)


@pytest.mark.parametrize("relation", ["descends", "same dataset", "none"])
def test_the_next_version_of_a_related_name_is_one_button(world, relation):
    first = world.program()
    publishing.publish(first, "support", world.owner, production=True)
    second = child_of(world, first) if relation == "descends" else world.program(NOTES + "\n# other\n")
    if relation == "same dataset":
        dataset = world.dataset(rows(1, 2))
        for each in (first, second):
            world.evaluate(each, dataset)
    page = world.client().get(second.get_absolute_url()).text
    assert ("Publish as support@2" in page) == (relation != "none")
    assert ('type="hidden" name="name" value="support"' in page) == (relation != "none")


def test_publishing_leads_to_deploying(world):
    program = world.program()
    page = world.client().post(f"/programs/{program.pk}/publish/", {"name": "support"}, follow=True).text
    assert f"Deploy {Version.objects.get()}" in page
    assert "Publish as support@2" not in page


def test_a_long_lineage_says_how_much_is_folded(world):
    program = world.program()
    for _ in range(6):
        program = child_of(world, program)
    assert "3 earlier programs" in world.client().get(program.get_absolute_url()).text
