"""A newcomer's way in: the home page's next step, and forms that open on the right values."""

import re

from benchmarks.models import CaseResult
from evolution.models import Run
from evolution.settings import OPTIONS
from evolution.views.forms import PlayForm, RunForm
from programs.models import Version
from providers import environment
from providers.models import Connection, ModelChoice
from tests.deployments.deployed import deployed, publish
from tests.scripted.models import rows


def next_step(client):
    page = client.get("/").text
    if not (here := re.search(r'aria-current="step">\s*<b>\d\. (\w+)', page)):
        return None
    link, action = re.search(r'class="button primary" href="(.*?)">(.*?)<', page).groups()
    assert client.get(link.replace("&amp;", "&")).status_code == 200
    return here[1], action


def test_the_home_page_leads_from_nothing_to_a_deployment(world):
    client = world.client()
    assert next_step(client) == ("Logs", "Load your data")
    world.dataset(rows(1, 4), "sample")
    assert next_step(client) == ("Logs", "Load your data")
    world.dataset([{"scope": "ann", "text": "The key is in the hall."}], "logs")
    assert next_step(client) == ("Cases", "Draft cases")
    version = publish(world.team, world.owner)  # the memory in use, which no search has found
    assert next_step(client) == ("Cases", "Draft cases")
    dataset = world.dataset(rows(1, 10))
    assert next_step(client) == ("Search", "Set up a run")
    run = world.start(dataset, generations=0)
    assert next_step(client) == ("Search", "Watch the run")
    world.drain(run)
    assert next_step(client) == ("Verdict", "Read the verdict")
    Version.objects.filter(pk=version.pk).update(program=Run.objects.get().leader.program)
    version.refresh_from_db()
    assert next_step(client) == ("Deployment", "Deploy support")
    deployed(version)
    assert next_step(client) is None


def chosen(form):
    roles = (role for role in ("agent", "reflector", "embedder") if role in form.fields)
    return [form[role].value() or "" for role in roles]


def test_forms_open_on_the_configured_models(world, monkeypatch):
    agent, reflector, embedder = (str(each.pk) for each in (world.agent, world.reflector, world.embedder))
    assert chosen(RunForm(world.team, None, {})) == [agent, agent, ""]
    assert chosen(PlayForm(world.team, None, {}, [])) == [agent, ""]
    Connection.objects.update(from_environment=True)
    for role, name in (("AGENT", "reflector"), ("REFLECTOR", "agent"), ("EMBEDDING", "embedder")):
        monkeypatch.setenv(f"MSTAR_{role}_MODEL", name)
    assert chosen(RunForm(world.team, None, {})) == [reflector, agent, embedder]
    assert chosen(RunForm(world.team, None, {"agent": "", "reflector": None})) == ["", "", ""]  # as in a fork
    ModelChoice.objects.update(offered=False)
    assert chosen(RunForm(world.team, None, {})) == ["", "", ""]


def test_a_model_of_one_name_at_two_addresses_is_chosen_by_its_role(world, monkeypatch):
    settings = {"MSTAR_AGENT_MODEL": "same", "MSTAR_ANSWER_MODEL": "same", "OPENAI_BASE_URL": world.connection.base_url}
    for name, value in (settings | {"MSTAR_ANSWER_BASE_URL": world.connection.base_url}).items():
        monkeypatch.setenv(name, value)
    cast = environment.cast_from_environment(world.team)
    for models in ([cast.agent, cast.answerer], [cast.answerer, cast.agent]):
        assert environment.configured_among(models) == {"agent": cast.agent, "answerer": cast.answerer}


def test_the_form_shows_every_setting_once_with_the_presets_numbers_and_describes_the_seeds(world):
    page = world.client().get("/runs/new/").text
    assert [name for name in OPTIONS if page.count(f' name="{name}"') != 1] == []
    assert re.search(r'name="generations" placeholder="8"', page)
    assert "as the preset does" not in page
    assert "Evolved for LoCoMo" in page
    assert "Cuts each episode into passages" in page


def test_a_run_shows_answers_and_a_score_before_its_first_seed_is_done(world):
    run, client = world.start(world.dataset(rows(6, 10)), generations=0), world.client()
    assert "The newest answers will show here" in client.get(run.get_absolute_url()).text
    while not CaseResult.objects.exists():
        world.drain(jobs=1)
    page = client.get(run.get_absolute_url()).text
    assert "</b> so far" in page
    assert f'id="result{CaseResult.objects.latest("pk").pk}"' in page
    world.drain(run)
    assert 'id="first-cases"' not in client.get(run.get_absolute_url()).text
