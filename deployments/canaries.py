"""Starts and ends a canary, and compares the feedback on its two sides. Promoting it is moving the label."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from deployments import building, costs, sequential, stores
from deployments.models import Canary, Deployment
from deployments.sequential import Difference
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.store.base import HAS_FEEDBACK
from mstar_runtime.serving.store.events import StoredRecall, sortable
from mstar_runtime.text import counted
from programs.models import Version
from providers.billing.caps import Caps, check_caps
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import User
from workers import push

_RATED = f"""
    SELECT id, scope, time, body FROM recalls WHERE time >= ? AND (time, id) > (?, ?) AND expires > ? AND {HAS_FEEDBACK}
    ORDER BY time, id LIMIT 1000
"""


@dataclass(frozen=True)
class Reading:
    """What a canary's feedback said when it was last compared."""

    canary: Canary
    candidate_scopes: int = 0  # that have a rating
    control_scopes: int = 0
    difference: Difference | None = None

    @property
    def sign(self) -> int:
        return self.difference.sign if self.difference else 0

    @property
    def answer(self) -> str:
        candidate, control = self.canary.candidate, self.canary.control
        if not self.difference:
            return "There is too little feedback to tell."
        if not self.sign:
            return f"The feedback cannot tell {candidate} from {control}{'' if self.canary.ended else ' yet'}."
        return f"By users' ratings, {candidate} is {'better' if self.sign > 0 else 'worse'} than {control}."

    @property
    def evidence(self) -> str:
        if not (found := self.difference):
            return (
                f"It has come from {counted(self.candidate_scopes, 'scope')} on {self.canary.candidate} and "
                f"{self.control_scopes:,} on {self.canary.control}. Each side needs {sequential.FEWEST_SCOPES}."
            )
        if found.candidate == found.control == 0:
            return "Every rating that counts is against. Have your agent also report the recalls that helped."
        low, high = (f"{round(100 * each):+d}".replace("-", "\N{MINUS SIGN}") for each in (found.low, found.high))
        return (
            f"Its scopes rated {found.candidate:.0%} of recalls as helpful, against {found.control:.0%}. "
            f"With 95% confidence, the difference is between {low} and {high} points."
        )


def reading(canary: Canary) -> Reading:
    stored = canary.result or {"scopes": (0, 0), "difference": None}
    ours, theirs = stored["scopes"]
    return Reading(canary, ours, theirs, stored["difference"] and Difference(**stored["difference"]))


def last_reading(version: Version) -> Reading | None:
    """Return what the feedback said in a version's latest canary, if it has had one."""
    canary = Canary.objects.filter(candidate=version).exclude(started=None).order_by("pk").last()
    return reading(canary) if canary else None


@transaction.atomic
def start(deployment: Deployment, candidate: Version, share: float, by: User | None, caps: Caps) -> Canary:
    """Build a candidate in the background. Once it is built, it gets this share of the scopes."""
    deployment = building.locked(deployment)
    if not 0 < share < 1:
        raise Refused("A canary's share of the scopes must be above 0% and below 100%.")
    if not deployment.keep_recalls_days:
        raise Refused(f"{deployment} keeps no recalls, so it has no feedback to compare.")
    if candidate.entry_id != deployment.entry_id or candidate == deployment.live:
        raise Refused(f"Choose a version of {deployment} other than the live one.")
    if running := deployment.canary:
        raise Conflict(f"{running.candidate} is on trial already. Promote it or end its canary first.")
    if deployment.building or not deployment.live:
        raise Conflict(f"{deployment} has a build under way. Wait for it, or cancel it.")
    check_caps(caps, costs.paid_models(deployment, candidate).values())
    canary = deployment.canaries.create(candidate=candidate, control=deployment.live, share=share, by=by)
    building.start(deployment, candidate)
    building.go_on(deployment, caps, by)
    audit.record(deployment.team, by, f"started a canary of {candidate} on {share:.0%} of the scopes")
    return canary


@transaction.atomic
def end(deployment: Deployment, shown: int, by: User | None) -> None:
    """Send every scope back to the live version. `shown` is the id of the canary that the person saw."""
    deployment = building.locked(deployment)
    if not (canary := deployment.canary) or canary.pk != shown:
        raise Conflict("That canary has already ended.")
    if deployment.building == canary.candidate:
        if deployment.entry.production_id == canary.candidate_id:
            raise Conflict(f"{canary.candidate} is being promoted. To stop that, cancel its build.")
        building.drop(deployment)
    Canary.objects.filter(pk=canary.pk).update(ended=timezone.now(), outcome=Canary.Outcome.ENDED)
    audit.record(deployment.team, by, f"ended the canary of {canary.candidate}")
    push.hint(deployment.account.lane)


def outlived(canary: Canary) -> bool:
    """Say whether its first recalls have begun to expire. Votes would then change, so the comparison stands still."""
    kept = timedelta(days=canary.deployment.keep_recalls_days)
    return bool(canary.started and canary.started + kept < (canary.ended or timezone.now()))


def compare(canary: Canary) -> None:
    """Compare a running canary's sides, and save the result. It reads every rated recall since the start."""
    if not canary.started or outlived(canary):
        return
    arrivals = defaultdict[tuple[int | None, str], list[tuple[str, bool]]](list)
    with stores.journal(canary.deployment) as journal:
        for recall in _rated(journal, canary.started):
            if recall.helped is not None:
                arrivals[recall.number, recall.scope].append((recall.body["feedback"]["time"], recall.helped))
    sides: dict[int, list[list[bool]]] = {canary.candidate.number: [], canary.control.number: []}
    for (number, scope), ratings in arrivals.items():
        if number is not None and number == canary.side(scope).number:  # else a process had yet to follow the canary
            sides[number].append([helped for _, helped in sorted(ratings)])
    found = sequential.compare(*sides.values())
    result = {"scopes": [len(side) for side in sides.values()], "difference": found and asdict(found)}
    if result != canary.result and Canary.objects.filter(pk=canary.pk, ended=None).update(result=result):
        canary.result = result
        push.hint(canary.deployment.account.lane)


def _rated(journal: Journal, since: datetime) -> Iterator[StoredRecall]:
    after, key = sortable(since), ""
    while rows := journal.run(_RATED, after, after, key, int(time.time())):
        for key, scope, after, body in rows:
            yield StoredRecall(key, scope, after, json.loads(body))
