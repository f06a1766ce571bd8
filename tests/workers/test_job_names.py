"""A stored job names its handler in a way that outlives a move."""

import ast
import inspect
import re
import tomllib
from importlib import import_module
from operator import attrgetter

from django.conf import settings

from tests.installation import ROOT
from workers import jobs
from workers.models import Job

MIGRATED = import_module("workers.migrations.0003_name_jobs_and_pauses")._JOBS
ASKS = r"jobs\.(request_each|request|ensure)"
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]


def handlers_asked_for():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        if not re.search(ASKS, source := path.read_text()):
            continue
        module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and re.fullmatch(ASKS, ast.unparse(node.func)):
                yield inspect.unwrap(attrgetter(ast.unparse(node.args[1]))(module))


def named(name):
    return inspect.unwrap(jobs.handler_of(Job(handler=name)))


def test_the_handlers_that_the_source_asks_for_are_the_named_ones():
    assert set(handlers_asked_for()) == set(map(named, settings.MSTAR_JOBS))


def test_a_job_is_stored_under_its_name(account):
    for name in settings.MSTAR_JOBS:
        jobs.request(account.lane, named(name), 1)
    assert set(Job.objects.values_list("handler", flat=True)) == set(settings.MSTAR_JOBS)


def test_every_name_that_the_migration_gave_to_stored_jobs_has_a_handler():
    assert set(MIGRATED.values()) <= set(settings.MSTAR_JOBS)


def test_a_handler_from_elsewhere_goes_by_its_path(ask):
    assert ask().handler == "tests.workers.errands.perform"
