"""Which workers count as alive, and what a dead one gives up."""

import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from workers import jobs, presence
from workers.models import Job, Worker
from workers.runner import Runner

pytestmark = pytest.mark.database


def fall_silent(seconds=presence.LEASE.seconds + 1):
    Worker.objects.update(seen_at=timezone.now() - timedelta(seconds=seconds))


@pytest.fixture(scope="module")
def ended_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid


@pytest.mark.parametrize(("seconds", "alive"), [(0, True), (presence.LEASE.seconds + 1, False)])
def test_a_worker_lives_until_its_lease_runs_out(world, seconds, alive):
    fall_silent(seconds)
    presence.remove_dead()
    assert Worker.objects.exists() == alive


def test_a_heartbeat_renews_the_lease(world):
    fall_silent()
    presence.renew(world.runner.row)
    presence.remove_dead()
    assert Worker.objects.exists()


def test_an_ended_process_on_this_machine_is_noticed_at_once(world, ended_pid):
    Worker.objects.update(pid=ended_pid)
    presence.remove_dead()
    assert not Worker.objects.exists()


def test_a_process_id_on_another_machine_says_nothing(world, ended_pid):
    Worker.objects.update(pid=ended_pid, machine="another")
    presence.remove_dead()
    assert Worker.objects.exists()


def test_a_removed_worker_cannot_renew(world):
    presence.remove(Worker.objects.all())
    assert not presence.renew(world.runner.row)


def test_a_held_lane_is_its_holders_alone(world, account, ask):
    job, holder = ask(), Runner(slots=1, private=True)
    jobs.hold(account.lane, holder.row)
    assert holder.claimable().get() == job
    assert not world.runner.claimable().exists()


def test_a_dead_workers_lane_and_job_go_to_the_others(account, ask):
    job, holder = ask(), Runner(slots=1, private=True)
    jobs.hold(account.lane, holder.row)
    Job.objects.update(worker=holder.row)
    fall_silent()
    presence.remove_dead()
    assert Runner(slots=1).claimable().get() == job


def test_a_lane_is_attended_while_a_worker_lives(account, ask):
    ask()
    assert presence.unattended_since(account.lane) is None


@pytest.mark.parametrize("leave", [fall_silent, lambda: Worker.objects.update(private=True)], ids=["silent", "private"])
def test_a_lane_that_no_worker_may_take_is_unattended_since_its_job_fell_due(account, ask, leave):
    ask()
    Job.objects.update(not_before=(due := timezone.now() - timedelta(minutes=1)))
    leave()
    assert presence.unattended_since(account.lane) == due
