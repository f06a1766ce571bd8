"""The release kept a model's pace among its options."""

import hashlib
import json
from importlib import import_module

from django.apps import apps

from providers.choices import choose
from providers.models import ModelChoice, Pace


def released(world, *, offered=True, **options):
    identity = json.dumps([world.team.pk, world.connection.pk, "slow", options], sort_keys=True)
    row = {"team": world.team, "connection": world.connection, "name": "slow", "options": options, "offered": offered}
    return ModelChoice.objects.create(digest=hashlib.sha256(identity.encode()).hexdigest(), **row)


def migrate():
    import_module("providers.migrations.0005_move_pacing").move(apps, None)


def paces():
    return list(Pace.objects.values_list("model", "concurrency", "per_minute"))


def test_the_pace_moves_out_of_the_options(world):
    choice = released(world, temperature=0, concurrency=2, per_minute=30)
    Pace.objects.create(connection=world.connection, model="slow", next_at=1)  # as its first call left it
    migrate()
    choice.refresh_from_db()
    assert choice.options == {"temperature": 0}
    assert paces() == [("slow", 2, 30)]


def test_choosing_the_model_again_finds_its_row(world):
    choice = released(world, temperature=0, per_minute=30)
    migrate()
    assert choose(world.team, world.connection, "slow", {"temperature": 0}) == choice


def test_of_several_paces_the_newest_that_is_offered_wins(world):
    released(world, concurrency=2, per_minute=10)
    winner = released(world, per_minute=20)
    released(world, per_minute=30, offered=False)
    migrate()
    assert paces() == [("slow", None, 20)]
    assert choose(world.team, world.connection, "slow") == winner


def test_rows_that_differed_only_in_pace_all_stay(world):
    rows = [released(world), released(world, per_minute=10), released(world, per_minute=20)]
    migrate()
    assert list(ModelChoice.objects.filter(name="slow").order_by("pk")) == rows
