from programs import catalogue, publishing
from tests.scripted.models import NOTES


def test_a_name_means_its_production_version(world):
    old, new = world.program(), world.program(NOTES + "\n", "newer")
    publishing.publish(old, "support", world.owner, production=True)
    latest = publishing.publish(new, "support", world.owner)
    assert [catalogue.find(world.team, name) for name in ("support", "support@2")] == [old, new]
    publishing.promote(latest, world.owner)
    assert catalogue.find(world.team, "support@production") == new
