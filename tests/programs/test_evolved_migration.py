"""The release knew an evolved program by its name alone."""

from importlib import import_module

from django.apps import apps

from programs.models import Program


def test_only_a_generations_child_is_marked(world):
    names = ("r1-g2", "r12-g340", "notes", "r1-g2-copy", "my-r1-g2", "r1-g")
    Program.objects.bulk_create(Program(team=world.team, name=name) for name in names)
    import_module("programs.migrations.0004_mark_evolved").mark(apps, None)
    assert {program.name for program in Program.objects.filter(evolved=True)} == {"r1-g2", "r12-g340"}
