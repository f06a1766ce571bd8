"""A job is one worker's at a time, and a worker that has lost it can neither save nor spend."""

import pytest

from mstar_runtime.chat import Message, Request
from providers.billing.ledger import Charge
from providers.doors import open_door
from providers.models import Call
from workers import jobs, presence
from workers.lease import Lease, LeaseLost
from workers.models import Job, Lane, Worker
from workers.runner import Interrupted, Runner

pytestmark = pytest.mark.database

LOSSES = {
    "taken for dead": lambda: presence.remove(Worker.objects.all()),
    "given to another": lambda: Job.objects.update(worker=presence.enrol(private=False)),
    "cancelled": lambda: Job.objects.all().delete(),
}


@pytest.fixture
def lease(world, ask):
    job = ask()
    Job.objects.update(worker=world.runner.row)
    return Lease(job.pk, world.runner.row.pk, job.lane_id)


@pytest.fixture(params=LOSSES)
def lost(request, lease):
    LOSSES[request.param]()
    return lease


def save(lease):
    with lease.saving():
        Lane.objects.update(label="saved")


def spend(world, account, lease):
    with open_door(world.agent, "agent", Charge(account, lease)) as door:
        return door.ask(Request((Message("user", "Where?"),), "answer"))


def test_a_held_lease_saves(lease):
    save(lease)
    assert Lane.objects.get().label == "saved"


def test_a_held_lease_spends(world, account, lease):
    spend(world, account, lease)
    assert Call.objects.get().status == "answered"


def test_a_lost_lease_cannot_save(lost):
    with pytest.raises(LeaseLost):
        save(lost)
    assert Lane.objects.get().label == "errands"


def test_a_lost_lease_cannot_spend(world, account, lost):
    with pytest.raises(Interrupted):
        spend(world, account, lost)
    account.refresh_from_db()
    assert world.server.calls == []
    assert account.calls == 0


def test_a_job_under_way_is_not_begun_by_another_worker(world, ask):
    holders, other = [], Runner(slots=1)

    def work(lease):
        holders.append(lease.worker_id)
        other.perform(lease.job_id)

    world.runner.perform(ask(work).pk)
    assert holders == [world.runner.row.pk]


def test_a_message_that_comes_twice_runs_the_job_once(world, ask):
    done = []
    job = ask(done.append)
    world.runner.perform(job.pk)
    world.runner.perform(job.pk)
    assert len(done) == 1


def test_a_job_that_is_asked_for_while_it_runs_runs_again(world, account, ask):
    done = []

    def work(lease):
        if not done:
            jobs.request(account.lane, jobs.handler_of(job), job.subject)
        done.append(lease)

    job = ask(work)
    world.drain()
    assert len(done) == 2


def test_a_job_whose_lease_is_lost_midway_is_left_whole_for_the_next_worker(world, ask):
    job = ask(lambda lease: LOSSES["taken for dead"]())
    world.runner.perform(job.pk)
    assert Runner(slots=1).claimable().get() == job
    assert Job.objects.get().failures == 0


def test_a_worker_that_stops_hands_back_its_jobs(world, lease):
    world.runner.stop()
    assert Runner(slots=1).claimable().get().pk == lease.job_id
