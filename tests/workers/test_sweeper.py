"""The thread that keeps a worker's lease and finds its jobs."""

import threading
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection

from workers import presence, push, tasks
from workers.models import Job, Worker

pytestmark = pytest.mark.database


@pytest.fixture
def offered(monkeypatch):
    ids = []
    monkeypatch.setattr(tasks, "announce", lambda job_id, queue="": queue and ids.append(job_id))
    return ids


def sweep(runner, rounds):
    """The real loop on a thread, with no wait between its rounds. Returns how many it finished."""
    finished = []

    def wait(seconds):
        connection.close()
        finished.append(seconds)
        if len(finished) == rounds:
            runner.wind_down(0)

    runner._sweep_now = SimpleNamespace(clear=lambda: None, wait=wait)
    before = set(threading.enumerate())
    runner.start()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    return len(finished)


def raising(error):
    def fail(*arguments):
        raise error

    return fail


@pytest.mark.parametrize("error", [ValueError, OSError, OperationalError, MemoryError, SystemExit, KeyboardInterrupt])
def test_no_error_ends_the_sweeper(world, monkeypatch, error):
    monkeypatch.setattr(world.runner, "sweep", raising(error))
    assert sweep(world.runner, 3) == 3


def test_an_error_is_logged_with_its_cause(world, monkeypatch, caplog):
    monkeypatch.setattr(world.runner, "sweep", raising(ValueError("a strange row")))
    sweep(world.runner, 1)
    assert "a strange row" in caplog.text


def test_a_failing_heartbeat_does_not_keep_jobs_from_being_found(world, ask, offered, monkeypatch):
    job = ask()
    monkeypatch.setattr(push, "relay_commands", raising(ValueError))
    sweep(world.runner, 1)
    assert offered == [job.pk]


def test_a_worker_that_was_taken_for_dead_enrols_again(world):
    presence.remove(Worker.objects.all())
    sweep(world.runner, 1)
    assert Worker.objects.get() == world.runner.row


def test_a_claim_that_nothing_is_working_on_is_released(world, ask, offered):
    job = ask()
    Job.objects.update(worker=world.runner.row)
    sweep(world.runner, 1)
    assert offered == [job.pk]
