"""Brings a deployment's new episodes and feedback into its linked dataset, on a schedule. It calls no model."""

from contextlib import suppress
from datetime import timedelta
from itertools import pairwise

from django.db import transaction
from django.utils import timezone

from benchmarks.data import datasets
from benchmarks.models import Dataset, Source
from deployments import recalls, stores
from deployments.models import Deployment
from intake import forgetting, loading, versions
from intake.production.stores import Store, in_use
from mstar_runtime.errors import Unavailable
from mstar_runtime.serving.failures import JournalError
from mstar_runtime.serving.records.recalls import Recalls
from mstar_runtime.serving.store.base import FORMAT
from mstar_runtime.serving.store.events import COLUMNS, Event
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import User
from workers import jobs, push
from workers.lease import Lease
from workers.models import Lane

NOTE = "Took new episodes and feedback from production"
SCHEDULES = {1: "every hour", 24: "every day", 168: "every week", 0: "only when asked"}
ROUND = timedelta(hours=1)  # between two looks at whether a flow is due


def link(deployment: Deployment, by: User | None, name: str, hours: int) -> None:
    """Link the dataset of this name, or none. One that does not exist yet is made from the store."""
    dataset = None
    if name:
        target = loading.Target(deployment.team, datasets.checked_name(name), by=by)
        dataset = target.newest() or _load(deployment, target)
        if dataset.environment:
            raise Refused(f"The cases of {name} are games, so it cannot take questions. Choose another dataset.")
    Deployment.objects.filter(pk=deployment.pk).update(dataset=dataset, flow_hours=hours)
    action = f"linked the deployment {deployment} to {dataset.name if dataset else 'no dataset'}"
    audit.record(deployment.team, by, f"{action}, to flow {SCHEDULES[hours]}" if dataset else action)
    ask(deployment)


@transaction.atomic
def ask(deployment: Deployment) -> None:
    """Have a worker flow now, and from then on by the schedule."""
    row = Deployment.objects.select_for_update().get(pk=deployment.pk)
    lane = row.flow_lane or Lane.objects.create(team_id=row.team_id, label=f"Flow of deployment {row.pk}")
    Lane.lock(lane.pk)
    Deployment.objects.filter(pk=row.pk).update(flow_lane=lane, flowed_at=None)
    jobs.resume(lane)
    jobs.request(lane, perform, row.pk)


def perform(pk: int, lease: Lease) -> None:
    """Flow if that is due. Whatever the schedule, pass on forgettings, and delete the recalls that have expired."""
    deployment = Deployment.objects.filter(pk=pk).select_related("dataset", "entry", "flow_lane", "team").first()
    if not (deployment and deployment.flow_lane):
        return
    with lease.saving():  # first, so that a person who asks meanwhile is not put off
        jobs.request(deployment.flow_lane, perform, pk, at=timezone.now() + ROUND)
        due = deployment.dataset if _take_turn(deployment) else None
    problem = ""
    try:
        with stores.journal(deployment) as journal:
            recalls.index(journal)
            Recalls(journal).sweep_if_due()
        with audit.acting_as("the schedule"):
            pass_on_forgettings(deployment)
            if due and due.versions.exists():
                target = loading.Target(deployment.team, due.name, append=True, routine=NOTE)
                _thin_out(_load(deployment, target))
    except (Refused, JournalError, Unavailable) as error:
        problem = str(error)
    except Exception:
        Deployment.objects.filter(pk=pk).update(flowed_at=None)
        raise
    with lease.saving():
        if problem:
            Deployment.objects.filter(pk=pk).update(flowed_at=None)  # so the next round tries again
        Lane.objects.filter(pk=lease.lane_id).update(reason=problem)
        push.hint(deployment.flow_lane)
        push.hint_inbox(deployment.team_id)


def pass_on_forgettings(deployment: Deployment) -> None:
    """Have the team's datasets forget what the store has forgotten, if one is linked or has ever taken from it."""
    with stores.journal(deployment) as journal:
        identity, rows = journal.fact("identity"), journal.run(f"SELECT {COLUMNS} FROM events WHERE kind = 'forget'")
    if rows and (deployment.dataset_id or Source.objects.filter(team=deployment.team_id, identity=identity).exists()):
        records = Store(str(deployment), identity, "", FORMAT, 0, tuple(map(Event.from_row, rows)), ())
        forgetting.follow(records, deployment.team, None)


def _take_turn(deployment: Deployment) -> bool:
    """Note the time of this flow, if one was asked for or the schedule says so."""
    now, row = timezone.now(), Deployment.objects.filter(pk=deployment.pk)
    if row.filter(flowed_at=None).update(flowed_at=now):
        return True
    last_by = now - timedelta(hours=deployment.flow_hours) + ROUND / 2
    return bool(row.filter(flow_hours__gt=0, flowed_at__lte=last_by).update(flowed_at=now))


def _load(deployment: Deployment, target: loading.Target) -> Dataset:
    with stores.journal(deployment):  # keeps a file's log in place while it is read
        store = in_use(stores.location(deployment))
    return loading.load(store, target).dataset


def _thin_out(dataset: Dataset) -> None:
    """Delete each version that flowed in, that another such follows, and that nothing uses.

    The one before the newest stays, as a form that someone has open may name it.
    """
    for version, following in list(pairwise(dataset.versions))[:-1]:
        if version.note == following.note == NOTE:
            with suppress(Conflict):
                versions.delete(version, None)
