import pytest
from django.test import Client

from programs import catalogue, publishing
from programs.models import Entry, Program
from teams import tokens
from teams.errors import Refused
from teams.models import AuditEntry
from tests.scripted.models import NOTES
from tests.world import World


@pytest.fixture
def programs(world):
    both = world.program(), world.program(NOTES + "\n", "newer")
    for program in both:
        publishing.publish(program, "support", world.owner)
    return both


@pytest.fixture
def post(world, programs):
    pk, client = Entry.objects.get().pk, world.client()
    return lambda action, **body: client.post(f"/library/names/{pk}/{action}/", body, follow=True).text


def names():
    return sorted(Entry.objects.values_list("name", flat=True))


def test_with_no_label_a_name_opens_its_newest_version(world, programs):
    assert f'<a href="{programs[1].get_absolute_url()}">support</a>' in world.client().get("/library/").text


def test_a_new_name_takes_the_versions_and_the_label(world, programs, post):
    publishing.publish(programs[0], "support", world.owner, production=True)
    assert "support is now help" in post("rename", name="help", was="support")
    assert tuple(catalogue.find_stored(world.team, name) for name in ("help", "help@2")) == programs
    with pytest.raises(Refused):
        catalogue.find_stored(world.team, "support")


@pytest.mark.parametrize(("name", "cause"), [("taken", "already has"), ("mem0", "built-in"), ("", "lower-case")])
def test_a_name_that_is_taken_or_malformed_is_refused(world, programs, post, name, cause):
    publishing.publish(programs[0], "taken", world.owner)
    assert cause in post("rename", name=name)
    assert names() == ["support", "taken"]


def test_unpublishing_keeps_the_programs_and_logs_what_they_were(world, programs, post):
    publishing.publish(programs[0], "support", world.owner, production=True)
    post("unpublish", was="support", versions=2)
    assert names() == []
    assert Program.objects.filter(builtin=False).count() == 2
    assert AuditEntry.objects.last().action == "unpublished support (support@1 was notes, support@2 was newer)"


def test_a_stale_page_changes_nothing(post):
    assert "support@2 was published since" in post("unpublish", was="support", versions=1)
    assert "Someone has renamed" in post("unpublish", was="earlier", versions=2)
    assert "Someone has renamed" in post("rename", was="earlier", name="help")
    assert names() == ["support"]


def test_the_api_renames_and_unpublishes_in_its_own_team(world, programs):
    api, stranger = (
        Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(each.team, each.owner, 't', read_only=False)}")
        for each in (world, World(world.server, "other"))
    )
    assert stranger.delete("/api/v1/library/support").status_code == 404
    renamed = api.patch("/api/v1/library/support", {"name": "help"}, "application/json")
    assert renamed.json() == {"name": "help", "version": 2, "program": programs[1].pk}
    assert api.delete("/api/v1/library/help").status_code == 204
    assert names() == []


@pytest.mark.parametrize("field", ["program", "seed"])
def test_a_programs_links_name_its_team(world, programs, field):
    page = world.client().get(programs[0].get_absolute_url()).text
    assert page.count(f"?{field}={programs[0].pk}&amp;team={world.team.pk}") == page.count(f"?{field}=") > 0
