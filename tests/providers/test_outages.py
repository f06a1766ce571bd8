import pytest

from evolution.control import steering
from evolution.control.steering import Actor
from providers.models import Call
from tests.providers.spending import SMALL
from tests.scripted import server as faults
from tests.site.web.forms import fields_of, forms_of
from tests.world import KEY, World, outcome

pytestmark = pytest.mark.searches


def test_with_a_fifth_of_calls_failing_a_run_ends_as_a_clean_one(world, settings):
    settings.MSTAR_PATIENCE = 60
    clean = world.evolve(world.dataset(SMALL))
    other = World(world.server, "other")
    world.server.fault = faults.random_faults(0.2, seed=3, hang=0.05)
    assert outcome(other.evolve(other.dataset(SMALL))) == outcome(clean)
    assert Call.objects.filter(team=other.team, status__in=["failed", "lost"]).count() > 5


@pytest.mark.parametrize(
    ("fault", "words"),
    [(faults.QUOTA, "exceeded your current quota"), (faults.error(401, f"Bad key {KEY}"), "Bad key [key]")],
)
def test_a_refusal_pauses_with_the_providers_words_and_resumes_whole(world, fault, words):
    world.server.fault = faults.after(25, fault)
    run = world.evolve(world.dataset(SMALL))
    assert words in world.client().get(run.get_absolute_url()).text
    world.server.fault = lambda call: None
    steering.resume(run, Actor())
    assert all(each.evaluation.measured == 9 for each in world.drain(run).candidates.all())


def test_mending_a_key_leads_back_to_the_paused_run(world):
    world.server.fault = lambda call: faults.error(401, "Bad key")
    run, client = world.evolve(world.dataset(SMALL), generations=1), world.client()
    address = f"/connections/{world.connection.pk}/"
    page = client.post(f"{address}edit/", fields_of(client.get(f"{address}edit/"), "key") | {"key": "new"}, follow=True)
    (form,) = (form for form in forms_of(page) if form.get("action") == f"/runs/{run.pk}/steer/resume/")
    assert client.post(form["action"], form["fields"]).url == run.get_absolute_url()
    assert world.drain(run, jobs=0).status == "running"
    assert "has paused" not in client.get(address).text
