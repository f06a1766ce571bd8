"""The form, the API and the command offer the same options, and read them alike."""

from dataclasses import fields, replace

import pytest
from django.urls import reverse

from evolution.models import Run
from evolution.settings import LIVE, OPTIONS, Settings
from evolution.views.forms import RunForm, SteeringForm
from mstar_site.api.runs import Change
from mstar_site.management.commands.evolve import Command
from teams import tokens
from teams.errors import Refused
from tests.scripted.models import rows


def unusual(name):
    option, usual = OPTIONS[name], getattr(Settings.of("default"), name)
    if option.choices:
        return next(choice for choice in option.choices if choice != usual)
    if option.range:
        return usual + 1
    return not usual if isinstance(usual, bool) else "Mind the dates."


UNUSUAL = {name: unusual(name) for name in OPTIONS} | {"budget": "read_calls=1"}


def by_form(world, options):
    typed = {name: str(value).lower() if isinstance(value, bool) else value for name, value in options.items()}
    form = RunForm(world.team, {"dataset": "houses@1", "preset": "default", **typed}, {})
    if not form.is_valid():
        raise Refused(form.errors.as_text())
    return form.plan().settings


def by_api(world, options):
    token = tokens.issue(world.team, world.owner, "test", read_only=False)
    body = {"dataset": "houses", "agent": "agent", "reflector": "reflector", "embedder": "embedder", **options}
    reply = world.client().post("/api/v1/runs", body, "application/json", headers={"Authorization": f"Bearer {token}"})
    if reply.status_code != 201:
        raise Refused(reply.text)
    return Run.objects.get().settings


def by_command(world, options):
    flags = [
        f"--{'no-' * (not value)}{flag}" if isinstance(value, bool) else f"--{flag}={value}"
        for name, value in options.items()
        if (flag := name.replace("_", "-"))
    ]
    command = Command()
    command._team = world.team.name
    return command._plan(command.new_parser("evolve").parse_args(["--dataset", "houses", *flags])).settings


@pytest.fixture(params=[by_form, by_api, by_command])
def enter(request, world):
    world.dataset([*rows(2, 10), {"scope": "house0", "question": "Where?", "answer": "hall", "split": "practice"}])
    return lambda **options: request.param(world, options)


def test_every_setting_is_an_option():
    of_the_preset = {"preset", "wide_brief", "references", "species_due"}
    assert {field.name for field in fields(Settings)} == {*of_the_preset, *OPTIONS}


def test_every_option_reaches_the_run(enter):
    assert enter(**UNUSUAL) == replace(Settings.of("default"), **UNUSUAL)


def test_what_is_left_out_follows_the_preset(enter):
    assert enter(preset="paper") == Settings.of("paper")


def test_a_value_out_of_range_is_refused_by_name(enter):
    with pytest.raises(Refused, match="width"):
        enter(width=17)


def test_the_page_shows_every_option(world):
    page = world.client().get(reverse("new-run")).text
    assert [name for name in OPTIONS if f'name="{name}"' not in page] == []


def test_the_form_and_the_api_let_the_same_options_change_during_a_run():
    assert set(SteeringForm().fields) == Change.model_fields.keys() & OPTIONS.keys() == set(LIVE)
