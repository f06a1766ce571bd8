"""Builds a version on a deployment's store while the live one serves, and then switches to it.

Every transaction here locks the deployment first, and only then a build's lane.
"""

from functools import partial
from typing import Any

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from deployments import filling, flow, stores
from deployments.models import Canary, Deployment
from mstar_runtime.errors import ModelError, ProgramError
from mstar_runtime.serving import upgrade
from mstar_runtime.serving.cli import REFUSALS
from mstar_runtime.serving.running import builds
from mstar_runtime.text import counted
from programs.models import Version
from providers import webhooks
from providers.billing.caps import Caps
from providers.billing.ledger import Charge, open_account
from providers.models import Account
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import User
from workers import jobs, push
from workers.lease import Lease
from workers.models import Lane
from workers.runner import Paused

MOST_LEFT_OUT = 0.1  # the share of episodes that a version may fail on, and still go live unasked


def locked(deployment: Deployment) -> Deployment:
    """Lock a deployment until the transaction ends, and return it as it now stands."""
    current = Deployment.objects.select_for_update(no_key=True).filter(pk=deployment.pk).first()
    if current is None:
        raise Conflict("Someone has ended this deployment.")
    return current


def follow_label(version: Version, **_: Any) -> None:
    """Start to build the version that the label has moved to, if its name is deployed."""
    deployment = Deployment.objects.select_for_update(no_key=True).filter(entry=version.entry_id).first()
    if deployment is None or version == deployment.building:
        return
    if version != deployment.live or deployment.fill_id:
        start(deployment, version)
    elif not deployment.canaries.filter(started=None, ended=None).exists():
        drop(deployment)


def start(deployment: Deployment, version: Version) -> None:
    """Build a version in the background, in place of any other build. The deployment must be locked.

    Once it is built it goes live if it has the label. Otherwise the canary that waits for it starts.
    """
    drop(deployment)
    waiting = deployment.canaries.filter(started=None, ended=None).exclude(candidate=version)
    waiting.update(ended=timezone.now(), outcome=Canary.Outcome.ENDED)
    account = open_account(deployment.team, f"Build of {version}", parent=deployment.account)
    _change(deployment, building=version, build_account=account)
    jobs.request(account.lane, perform, account.pk)


def drop(deployment: Deployment) -> None:
    """Stop the build, if there is one. What it has paid for stays in the store."""
    jobs.cancel(perform, [deployment.build_account_id or 0])
    _change(deployment, building=None, build_account=None, scopes_built=0, scopes_to_build=0)


@transaction.atomic
def go_on(deployment: Deployment, caps: Caps, by: User | None) -> None:
    """Give the build these caps, and resume it if it has stopped."""
    deployment = locked(deployment)
    if not (account := deployment.build_account):
        raise Conflict(f"{deployment} has no build under way.")
    Lane.lock(account.lane_id)
    Account.objects.filter(pk=account.pk).update(max_cost=caps.cost, max_calls=caps.calls)
    if account.lane.paused:
        jobs.resume(account.lane)
        audit.record(deployment.team, by, f"resumed the build of {deployment.building}, capped at {caps}")


def switch(deployment: Deployment, version: Version) -> None:
    """Make a version live. That ends a canary, since one of its sides is then gone."""
    if version == deployment.live:
        return
    now = timezone.now()
    canaries = deployment.canaries.filter(ended=None)
    canaries.filter(candidate=version).update(ended=now, outcome=Canary.Outcome.PROMOTED)
    canaries.update(ended=now, outcome=Canary.Outcome.ENDED)
    _change(deployment, previous=deployment.live, live=version, live_since=now)


def perform(account_id: int, lease: Lease) -> None:
    """Do a build. If it fails or reaches a cap, its lane pauses with the reason, and the live version serves on."""
    deployment = Deployment.objects.filter(build_account=account_id).first()
    if not (deployment and (version := deployment.building) and (account := deployment.build_account)):
        return
    try:
        _build(deployment, version, Charge(account, lease, version.program_id), lease)
    except ProgramError:  # its words may quote a customer, and viewers read the reason
        raise _stopped(deployment, f"{version} failed to start. Try it in the playground to see why.") from None
    except Paused as error:
        raise _stopped(deployment, str(error), error.kind) from None
    except (*REFUSALS, Refused) as error:
        raise _stopped(deployment, str(error)) from None
    except ModelError as error:
        raise _stopped(deployment, str(error), Lane.Pause.OUTAGE) from None


def _build(deployment: Deployment, version: Version, charge: Charge, lease: Lease) -> None:
    kind = stores.memory_class(deployment, version, charge)
    with stores.journal(deployment) as journal:
        if deployment.fill:
            filling.fill(journal, deployment.fill, deployment.mask, partial(_report, deployment, lease, 0))
            _end_fill(deployment, charge)
    with upgrade.opened(kind, stores.location(deployment)) as program:
        built = upgrade.build(program, partial(_report, deployment, lease))
        if version != deployment.live and built.left_out > MOST_LEFT_OUT * built.episodes:
            raise Paused(
                f"{version} could not take in {built.left_out:,} of {counted(built.episodes, 'episode')}. "
                "The server's log says why. If you go on, it is served without them.",
                Lane.Pause.FAILURE,
            )
        if _finish(deployment, version, lease):
            builds.adopt(program)  # never for a canary, which would evict the live version's checkpoints


@transaction.atomic
def _end_fill(deployment: Deployment, charge: Charge) -> None:
    """Mark the fill as done, and ask for a flow.

    That flow records which of the store's episodes came from the dataset, so that a later correction replaces them.
    """
    current = Deployment.objects.filter(build_account=charge.account, fill=deployment.fill)
    if current.update(fill=None) and deployment.flow_hours:
        flow.ask(deployment)


@transaction.atomic
def _finish(deployment: Deployment, version: Version, lease: Lease) -> bool:
    """Put the built version to its use, and return whether it is now live."""
    deployment = locked(deployment)
    with lease.saving():
        if deployment.entry.production_id == version.pk:
            switch(deployment, version)
        deployment.canaries.filter(candidate=version, started=None, ended=None).update(started=timezone.now())
        _change(deployment, building=None, build_account=None, scopes_built=0, scopes_to_build=0)
    return version == deployment.live


def _report(deployment: Deployment, lease: Lease, done: int, total: int) -> None:
    """Record the progress. Raise LeaseLost if the build has been dropped."""
    jobs.report(lease, f"Built {done:,} of {counted(total, 'scope')}")
    current = Deployment.objects.filter(build_account=deployment.build_account_id)
    current.update(scopes_built=done, scopes_to_build=total)


def _stopped(deployment: Deployment, reason: str, kind: Lane.Pause = Lane.Pause.FAILURE) -> Paused:
    """Tell the team's webhook that the build has stopped, and return what pauses it."""
    if Deployment.objects.filter(build_account=deployment.build_account_id).exists():
        text = f"The build of {deployment.building} has stopped. {reason}"
        webhooks.announce(deployment.team, text, reverse("deployment-versions", args=[deployment.pk]), "build.paused")
    return Paused(reason, kind)


def _change(deployment: Deployment, **fields: Any) -> None:
    for name, value in fields.items():
        setattr(deployment, name, value)
    deployment.save(update_fields=list(fields))
    push.hint(deployment.account.lane)
