"""A deployment as the command and the API give it."""

from dataclasses import asdict
from typing import Any

from django.utils import timezone

from deployments import canaries, health
from deployments.models import SILENCE, Deployment
from programs.models import Version


def report(deployment: Deployment) -> dict[str, Any]:
    processes = deployment.processes.filter(seen_at__gt=timezone.now() - SILENCE).order_by("pk")
    return {
        "name": deployment.entry.name,
        "url": deployment.url,
        "version": _name(deployment.live),
        "previous": _name(deployment.previous),
        "state": health.of(deployment).label,
        "build": _build(deployment),
        "canary": _canary(deployment),
        "processes": [
            {"host": each.host, "pid": each.pid, "version": _name(each.live), "problem": each.problem or None}
            for each in processes.select_related("live__entry")
        ],
    }


def _build(deployment: Deployment) -> dict[str, Any] | None:
    if not (account := deployment.build_account):
        return None
    return {
        "version": _name(deployment.building),
        "scopes_built": deployment.scopes_built,
        "scopes": deployment.scopes_to_build,
        "calls": account.calls,
        "cost": None if account.unpriced_calls else account.spent,
        "error": account.lane.reason or None,
    }


def _canary(deployment: Deployment) -> dict[str, Any] | None:
    if not (canary := deployment.canary):
        return None
    reading = canaries.reading(canary)
    difference = reading.difference and asdict(reading.difference)
    return {"version": str(canary.candidate), "share": canary.share, "answer": reading.answer, "difference": difference}


def _name(version: Version | None) -> str | None:
    return str(version) if version else None
