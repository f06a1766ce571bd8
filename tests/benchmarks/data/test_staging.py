"""A version is written in short transactions, and is whole or absent."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks.data import curation, datasets, staging
from benchmarks.models import Case, Dataset, Episode, Exposure, Scope
from evolution.control import comparisons
from formats.base import Options
from intake import uploads
from tests.scripted.models import jsonl, rows
from workers.models import Job

pytestmark = pytest.mark.database


def stored():
    return [
        each.count() for each in (Dataset.with_hidden, Scope.objects, Episode.objects, Case.objects, Exposure.objects)
    ]


def meanwhile(monkeypatch, action):
    """Once, when the next version's rows are written and it is not yet in view."""
    fill = staging.fill

    def interrupted(*arguments):
        monkeypatch.setattr(staging, "fill", fill)
        fill(*arguments)
        action()

    monkeypatch.setattr(staging, "fill", interrupted)


def fail():
    raise OSError("The disk is full.")


def test_no_one_sees_a_version_or_waits_while_it_is_written(world, monkeypatch):
    seen = []
    meanwhile(monkeypatch, lambda: seen.append((datasets.latest(world.team), connection.in_atomic_block, stored()[2])))
    assert world.dataset(rows(2, 5)).version == 1
    assert seen == [([], False, 10)]


def test_a_load_that_fails_leaves_nothing_and_spares_the_scopes_that_it_shared(world, monkeypatch):
    world.dataset(rows(2, 5))
    before = stored()
    meanwhile(monkeypatch, fail)
    with pytest.raises(OSError, match="full"):
        world.dataset(rows(3, 5))
    assert stored() == before


def test_the_rows_of_a_killed_load_go_later(world, monkeypatch):
    with monkeypatch.context() as killed, pytest.raises(OSError, match="full"):  # noqa: PT012
        killed.setattr(staging, "discard", lambda ids: None)
        meanwhile(killed, fail)
        world.dataset()
    staging.discard_abandoned()
    assert (Dataset.objects.count(), Dataset.with_hidden.count()) == (0, 1)
    Dataset.with_hidden.update(created_at=timezone.now() - timedelta(days=1))
    staging.discard_abandoned()
    assert stored() == [0] * 5


def test_two_corrections_at_once_both_stand(world, monkeypatch):
    first, second = world.dataset().open_cases.all()[:2]

    def correct(case):
        return curation.change(case, replace(case.record, answer="Corrected"), world.owner)

    meanwhile(monkeypatch, lambda: correct(second))
    newest = correct(first)
    assert (newest.version, newest.cases.filter(answer="Corrected").count(), Dataset.with_hidden.count()) == (3, 2, 3)


def test_a_file_in_parts_is_read_whole(world, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 100)
    upload = uploads.receive(world.team, world.owner, [("a.jsonl", jsonl(rows(2, 5)).encode())])
    assert upload.files.count() > 5
    uploads.submit(upload, "houses", Options())
    world.drain()
    assert (Dataset.objects.get().digest, upload.files.count()) == (world.dataset(rows(2, 5), "same").digest, 0)


def test_many_scopes_start_in_few_queries(world):
    plan = comparisons.ComparisonPlan([world.program()], [world.dataset(rows(200, 1))], world.cast, "all", None)
    with CaptureQueriesContext(connection) as queries:
        comparisons.start(plan)
    assert (Job.objects.count(), len(queries) < 80) == (200, True)
