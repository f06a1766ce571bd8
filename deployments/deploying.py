"""Deploys a published name, rolls it back, rotates its token and ends it."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from benchmarks.data import masking
from benchmarks.models import Dataset
from deployments import building, costs, flow, stores
from deployments.models import Canary, Deployment
from mstar_runtime.errors import Unavailable
from mstar_runtime.serving.failures import JournalError
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.records.recalls import MOST_DAYS
from programs import publishing
from programs.models import Entry, Version
from providers import keys
from providers.billing.caps import Caps, check_caps
from providers.billing.ledger import delete_accounts, open_account
from providers.models import Account
from teams import audit
from teams.accounts import ensure_owner, hash_token
from teams.errors import Conflict, Refused
from teams.models import Team, User
from workers.models import Lane

OVERLAP_HOURS = 24  # for which the old token still works after a rotation
LONGEST_OVERLAP = 24 * 90


@dataclass(frozen=True)
class Plan:
    """A version to put in production. A name that is not deployed yet gets a deployment."""

    version: Version
    by: User | None  # None is the command line
    store: str = field(default="", repr=False)  # a path or an address to adopt
    fill: Dataset | None = None
    caps: Caps = field(default_factory=Caps)  # of the build
    mask: str | None = None  # None leaves it as it is, and so for the days
    keep_recalls_days: int | None = None


def version_named(team: Team, reference: str) -> Version:
    """Return the version that `support` or `support@2` means."""
    name, _, label = reference.partition("@")
    if not (entry := Entry.objects.filter(team=team, name=name).first()):
        names = ", ".join(Entry.objects.filter(team=team).values_list("name", flat=True)[:20]) or "none"
        raise Refused(f"The library has no name {name!r}. Publish the program on its page first. Published: {names}.")
    return entry.version(label)


def may_name_a_store(by: User | None) -> bool:
    """Tell whether someone may have the server open a file or a database of their choice."""
    return by is None or by == ensure_owner()


def estimate(plan: Plan) -> costs.Cost:
    """Check a plan, and return what its build would cost."""
    cost = costs.of_change(_target(plan), plan.version, plan.fill)
    check_caps(plan.caps, cost.models)
    return cost


def deploy(plan: Plan) -> tuple[Deployment, str | None]:
    """Move the label to the plan's version, and build it. Return the deployment, and its token if it is new."""
    target = _target(plan)
    check_caps(plan.caps, costs.paid_models(target, plan.version).values())
    if plan.store or not target.pk:
        _check_opens(stores.place(target))  # which makes a new one
    with transaction.atomic():
        entry, token = publishing.locked(plan.version.entry), None
        if Deployment.objects.filter(entry=entry).first() != (target if target.pk else None):
            raise Conflict(f"Someone has just deployed or ended {entry}. Look at it, and try again.")
        if not target.pk:
            target.account = open_account(entry.team, f"Deployment {entry}")
            target.save()
            token = _new_token(target, plan.by)
            audit.record(entry.team, plan.by, f"deployed {entry}{', on an existing store' if plan.store else ''}")
        elif plan.store:
            target.save(update_fields=["encrypted_store"])
        deployment = building.locked(target)
        _set_privacy(deployment, plan)
        if plan.fill:
            deployment.fill, deployment.dataset = plan.fill, deployment.dataset or plan.fill
            deployment.save(update_fields=["fill", "dataset"])
            building.start(deployment, plan.version)
            audit.record(entry.team, plan.by, f"filled {entry} from {plan.fill}")
        publishing.promote(plan.version, plan.by)
        deployment.refresh_from_db()
        if deployment.building == plan.version:
            building.go_on(deployment, plan.caps, plan.by)
        if not deployment.flow_lane_id:
            flow.ask(deployment)
    return deployment, token


@transaction.atomic
def roll_back(deployment: Deployment, by: User | None, shown: int | None = None) -> Deployment:
    """Switch to the version that was live before, at once, so that no cap or outage can hold it up.

    That version takes in newer episodes in the background. `shown` is the number that the person was offered.
    """
    publishing.locked(deployment.entry)
    deployment = building.locked(deployment)
    if not (version := deployment.previous):
        raise Conflict(f"{deployment} has had no earlier version to go back to.")
    if shown not in (None, version.number):
        raise Conflict(f"Someone has switched {deployment} to {deployment.live} since you opened the page.")
    audit.record(deployment.team, by, f"rolled {deployment.live} back to {version}")
    Deployment.objects.filter(pk=deployment.pk).update(fill=None)  # it would be built with no estimate and no cap
    building.switch(deployment, version)
    publishing.promote(version, by)
    building.start(building.locked(deployment), version)
    return building.locked(deployment)


@transaction.atomic
def cancel_build(deployment: Deployment, by: User | None) -> None:
    """Stop the build, with any filling or canary that waits for it, and move the label back to the live version."""
    publishing.locked(deployment.entry)
    deployment = building.locked(deployment)
    if not (deployment.building and deployment.live):
        raise Conflict(f"{deployment} has no build that can be cancelled.")
    audit.record(deployment.team, by, f"cancelled the build of {deployment.building}")
    Deployment.objects.filter(pk=deployment.pk).update(fill=None)
    deployment.canaries.filter(started=None, ended=None).update(ended=timezone.now(), outcome=Canary.Outcome.ENDED)
    building.drop(deployment)
    publishing.promote(deployment.live, by)


@transaction.atomic
def rotate_token(deployment: Deployment, by: User | None, overlap_hours: int = OVERLAP_HOURS) -> str:
    """Return a new token. The older ones work for at most `overlap_hours` more."""
    if not 0 <= overlap_hours <= LONGEST_OVERLAP:
        raise Refused(f"The old token can go on working for 0 to {LONGEST_OVERLAP:,} hours.")
    deployment, now = building.locked(deployment), timezone.now()
    until = now + timedelta(hours=overlap_hours)
    deployment.tokens.filter(Q(expires_at=None) | Q(expires_at__gt=until)).update(expires_at=until)
    deployment.tokens.filter(expires_at__lte=now).delete()
    audit.record(deployment.team, by, f"rotated the token of {deployment}, with an overlap of {overlap_hours} h")
    return _new_token(deployment, by)


def end(deployment: Deployment, by: User | None) -> None:
    """Stop serving. A store of Mstar's own is deleted, since no forgetting could reach it. An adopted one stays."""
    with suppress(JournalError, Unavailable):  # a store that is lost must not keep its deployment from ending
        flow.pass_on_forgettings(deployment)
    _delete(deployment, by)


@transaction.atomic
def _delete(deployment: Deployment, by: User | None) -> None:
    deployment = building.locked(deployment)
    fate = "left its store as it was" if deployment.encrypted_store else "deleted its store"
    audit.record(deployment.team, by, f"ended the deployment {deployment}, and {fate}")
    if not deployment.encrypted_store:
        transaction.on_commit(partial(_delete_files, Path(stores.place(deployment))))
    deployment.delete()
    delete_accounts(Account.objects.filter(pk=deployment.account_id))
    Lane.objects.filter(pk=deployment.flow_lane_id or 0).delete()


def _target(plan: Plan) -> Deployment:
    """Return the name's deployment, or an unsaved one, with the plan's store in it."""
    if plan.mask is not None:
        masking.checked_level(plan.mask)
    if not 0 <= (plan.keep_recalls_days or 0) <= MOST_DAYS:
        raise Refused(f"Recalls can be kept for 0 to {MOST_DAYS:,} days.")
    entry = plan.version.entry
    deployment = Deployment.objects.filter(entry=entry).first() or Deployment(team=entry.team, entry=entry, by=plan.by)
    if not plan.store:
        return deployment
    if not may_name_a_store(plan.by):
        raise Refused(f"Only the server's owner, {ensure_owner()}, can name a store. Ask them, or leave it empty.")
    store = plan.store if "://" in plan.store else _existing_file(plan.store)
    if deployment.pk and _store_of(deployment) not in (store, None):
        raise Refused(f"{entry} is deployed on another store. To move it, end the deployment first.")
    if any(_store_of(other) == store for other in Deployment.objects.exclude(entry=entry)):
        raise Refused("Another deployment serves that store. Give each a store of its own.")
    if not (deployment.pk and _store_of(deployment)):
        deployment.encrypted_store = keys.encrypt(store)
    return deployment


def _set_privacy(deployment: Deployment, plan: Plan) -> None:
    """Save what the plan says of masking and retention. They hold for what is stored from now on."""
    given = {"mask": plan.mask, "keep_recalls_days": plan.keep_recalls_days}
    for name, value in given.items():
        if value not in (None, getattr(deployment, name)):
            Deployment.objects.filter(pk=deployment.pk).update(**{name: value})
            audit.record(deployment.team, plan.by, f"set {name} to {value} in the deployment {deployment}")


def _existing_file(given: str) -> str:
    if "password=" in given:
        raise Refused("A store's address must be like postgresql://user:password@host/database.")
    try:
        path = Path(given).expanduser().resolve()
        if path.is_file():
            return str(path)
    except (OSError, RuntimeError, ValueError):
        pass
    raise Refused("There is no file at the store's path. Check it, or name no store, and Mstar makes one.")


def _store_of(deployment: Deployment) -> str | None:
    """Return where the store is, or None if that was saved under a secret key that is lost."""
    try:
        store = stores.place(deployment)
    except Unavailable:
        return None
    return str(store.resolve()) if isinstance(store, Path) else store


def _check_opens(store: str | Path) -> None:
    try:
        Journal(store).close()
    except JournalError as error:
        raise Refused(str(error)) from None


def _new_token(deployment: Deployment, by: User | None) -> str:
    secret = f"mstar_memory_{secrets.token_urlsafe(30)}"
    deployment.tokens.create(token_hash=hash_token(secret), by=by)
    return secret


def _delete_files(store: Path) -> None:
    for file in store.parent.glob(f"{store.name}*"):  # with its log
        file.unlink(missing_ok=True)
