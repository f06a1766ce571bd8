import html
import json
import re
from dataclasses import replace

import pytest
from django.apps import apps
from django.db.models.signals import post_migrate
from django.test import Client

from benchmarks.models import Evaluation
from evolution.library import bundles, inheriting, packages
from evolution.models import Run
from programs import publishing
from programs.models import Version
from providers.choices import Cast, builtin_reader
from providers.models import ModelChoice
from teams import tokens
from teams.errors import Refused
from tests.scripted.models import rows

pytestmark = pytest.mark.searches

PROMPT = "You are the parts desk.\n{memory}"


@pytest.fixture
def program(world):
    """Published with her prompt, and then scored with Mstar's prompt and another agent."""
    program, dataset = world.program(), world.dataset(rows(1, 2))
    world.evaluate(program, dataset, cast=replace(world.cast, system_prompt=PROMPT))
    publishing.publish(program, "support", world.owner)
    world.evaluate(program, dataset, cast=replace(world.cast, agent=world.reflector))
    return program


def exported(program, reference=""):
    return json.loads(packages.package(program, reference=reference)["evolved_memory/scored.json"])


def again_form(world, program):
    client = world.client()
    link = re.search(r'href="([^"]*baseline=[^"]*)"', client.get(program.get_absolute_url()).text)[1]
    return client.get(html.unescape(link)).context["form"]


def test_a_later_score_does_not_change_what_is_served(program):
    scored = packages.memory_class(program, "support").scored
    assert scored.system_prompt == PROMPT
    assert scored.agent == "agent"


@pytest.mark.parametrize("reference", ["", "support@1"])
def test_a_later_score_does_not_change_what_is_exported(program, reference):
    assert exported(program, reference)["system_prompt"] == PROMPT


def test_by_its_own_name_a_program_follows_its_scores_and_is_not_that_version(program):
    assert exported(program, "notes")["agent"] == "reflector"
    assert b'version = "0.1.0' in packages.package(program, reference="notes")["pyproject.toml"]


def test_a_bundle_keeps_the_prompt_when_the_scores_are_deleted(world, program):
    Evaluation.objects.all().delete()
    moved = bundles.unbundle(world.team, bundles.bundle(program).encode(), world.owner)
    assert exported(moved)["system_prompt"] == PROMPT


def test_an_upgrade_fixes_what_an_earlier_version_was_exported_with(world, program):
    Version.objects.update(snapshot=None)
    evolution = apps.get_app_config("evolution")
    post_migrate.send(evolution, app_config=evolution, plan=["a migration"])
    Evaluation.objects.all().delete()
    assert exported(program, "support")["agent"] == "reflector"


def test_evolving_again_starts_from_what_was_published(world, program):
    form = again_form(world, program)
    assert form["system_prompt"].value() == PROMPT
    assert form["agent"].value() == str(world.agent.pk)


def test_evolving_again_keeps_the_reflector(world):
    program = world.evolve(generations=0).leader.program
    publishing.publish(program, "support", world.owner)
    assert again_form(world, program)["reflector"].value() == world.reflector.pk


def test_what_is_not_chosen_is_inherited_and_named(world, program):
    cast, note = inheriting.inherit(Cast(builtin_reader(world.team)), [(program, "support")], ["embedder"])
    assert cast == Cast(world.agent, system_prompt=PROMPT)
    assert note == "Using what support@1 was published with: the agent agent, the system prompt."


def test_a_model_that_was_withdrawn_is_not_inherited_in_silence(world, program):
    ModelChoice.objects.filter(pk=world.agent.pk).update(offered=False)
    with pytest.raises(Refused, match="no longer offered"):
        inheriting.inherit(world.cast, [(program, "support")], ())


@pytest.mark.parametrize(
    ("given", "agent", "prompt"),
    [
        ({"seeds": ["support@production"]}, "agent", PROMPT),
        ({"baseline": "support", "agent": "reflector", "system_prompt": None}, "reflector", PROMPT),
        ({"seeds": ["support"], "system_prompt": ""}, "agent", ""),
    ],
)
def test_a_run_from_the_api_inherits(world, program, given, agent, prompt):
    publishing.promote(program.versions.get(), world.owner)
    world.dataset(name="more")
    api = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")
    reply = api.post("/api/v1/runs", given | {"dataset": "more"}, "application/json")
    assert reply.status_code == 201, reply.text
    bench = Run.objects.get().bench
    assert (bench.agent.name, bench.system_prompt) == (agent, prompt)


def test_a_published_seed_that_is_ticked_in_the_form_brings_its_prompt(world, program):
    world.dataset(name="more")
    fields = {"dataset": "more@1", "preset": "quick", "agent": world.agent.pk, "seeds": [program.pk]}
    world.client().post("/runs/new/", fields)
    assert Run.objects.get().bench.system_prompt == PROMPT
