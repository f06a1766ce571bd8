"""Looks at a deployment every few seconds: tells the webhook of trouble, compares a canary, and wakes open pages."""

import time

from django.db import transaction
from django.utils import timezone

from deployments import canaries, health, traffic
from deployments.health import Health, Trouble
from deployments.models import Deployment
from providers import webhooks
from workers import push

SECONDS = 2  # between two looks
REST = 50  # times as long as a canary's comparison took, before the next
FOLD_SECONDS = 600
_EVENTS = {
    Trouble.NONE: "deployment.recovered",
    Trouble.PROCESS: "deployment.process",
    Trouble.DEGRADED: "deployment.degraded",
    Trouble.JUMP: "deployment.degraded",
    Trouble.OUTAGE: "deployment.outage",
}


class Watcher:
    """One process's watch over one deployment. Any number may watch it, and the webhook is still told once."""

    def __init__(self) -> None:
        self._last: Health | None = None
        self._look_at = self._compare_at = self._fold_at = 0.0

    def look(self, deployment: Deployment) -> None:
        if (now := time.monotonic()) < self._look_at:
            return
        last, found = self._last, health.of(deployment)
        self._last, self._look_at = found, now + SECONDS
        if found != last:
            push.hint(deployment.account.lane)
        if last and last.trouble == found.trouble:  # after a start or a stall, processes need a moment to report
            tell(deployment, found)
        if now >= self._fold_at:
            self._fold_at = now + FOLD_SECONDS
            traffic.fold_old(deployment)
        if now >= self._compare_at and (canary := deployment.canary):
            spent = time.thread_time()
            canaries.compare(canary)
            self._compare_at = now + REST * (time.thread_time() - spent)


def tell(deployment: Deployment, found: Health) -> None:
    """Tell the webhook when things get worse, and when they have been well for a while. Flapping is told once."""
    now, rows = timezone.now(), Deployment.objects.filter(pk=deployment.pk)
    for alarm, seen in rows.values_list("alarm", "alarm_at"):
        told = Trouble[alarm or "NONE"]
        if found.trouble == told:
            if told and seen and now - seen > health.RECENT / 10:
                rows.filter(alarm=alarm).update(alarm_at=now)
            return
        calm = seen and now - seen > health.RECENT and found.recent.requests  # silence proves no recovery
        if found.trouble < told and not calm:
            return
        with transaction.atomic():
            first = rows.filter(alarm=alarm).update(alarm=found.trouble.name if found.trouble else "", alarm_at=now)
            if first and (found.trouble > told or not found.trouble):
                text = f"The deployment {deployment} is {found.label}. {found.sentence}"
                webhooks.announce(deployment.team, text, deployment.get_absolute_url(), _EVENTS[found.trouble])
