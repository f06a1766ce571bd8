"""Says whether a deployment is well. Its pages, its metrics and the webhook all take the answer from here."""

from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum

from django.utils import timezone

from deployments import traffic
from deployments.models import SILENCE, Deployment, Process
from deployments.traffic import Counts
from mstar_runtime.text import counted
from programs.models import Version

RECENT, USUAL = timedelta(minutes=5), timedelta(hours=1)
LATELY = "in the last 5 minutes"
FEWEST, SHARE = 5, 0.1  # of failed requests or degraded recalls, before they count as trouble
JUMP = 2  # times the usual share


class Trouble(IntEnum):
    """From the least to the worst."""

    NONE = 0
    PROCESS = 1
    DEGRADED = 2
    JUMP = 3
    OUTAGE = 4


@dataclass(frozen=True)
class Health:
    trouble: Trouble
    label: str
    sentence: str  # holds no customer's text
    serving: int  # processes
    recent: Counts  # of the versions that are served now

    @property
    def badge(self) -> str:
        if self.trouble:
            return "failed" if self.trouble == Trouble.OUTAGE else "flag"
        return "ok" if self.serving else "waiting"


def of(deployment: Deployment) -> Health:
    now, canary = timezone.now(), deployment.canary
    processes = list(deployment.processes.filter(seen_at__gt=now - RECENT))
    alive = [each for each in processes if each.seen_at > now - SILENCE]
    serving = sum(bool(each.live_id) for each in alive)
    recent = traffic.by_version(deployment, now - RECENT)
    versions = [each for each in (deployment.live, canary and canary.candidate) if each]
    served = {version: recent.get(version.pk, Counts()) for version in versions}
    counts = traffic.total(served.values())

    troubles = [_of_traffic(deployment, version, each, recent) for version, each in served.items()]
    if deployment.live:
        troubles.append(_of_processes(alive, lost=len(processes) - len(alive)))
    if found := max(filter(None, troubles), default=None):
        return Health(*found, serving, counts)
    if not serving:
        waits = "Its first version is being opened." if deployment.live else "Nothing is served until it is built."
        return Health(Trouble.NONE, "starting", waits, serving, counts)
    load = f"It had {counted(counts.requests, 'request')} {LATELY}, on {counted(serving, 'process', 'processes')}."
    return Health(Trouble.NONE, "running", load, serving, counts)


def _of_processes(alive: list[Process], lost: int) -> tuple[Trouble, str, str] | None:
    problem = next((each.problem for each in alive if each.problem), "")
    if not alive:
        return Trouble.OUTAGE, "down", "No process is serving it."
    if problem and not any(each.live_id for each in alive):
        return Trouble.OUTAGE, "down", problem
    if problem:
        return Trouble.PROCESS, "behind", f"A process does not run what it should. {problem}"
    if lost:
        return Trouble.PROCESS, "short of a process", f"{counted(lost, 'process', 'processes')} went silent {LATELY}."
    return None


def _of_traffic(
    deployment: Deployment, version: Version, counts: Counts, recent: dict[int, Counts]
) -> tuple[Trouble, str, str] | None:
    if counts.errors >= max(FEWEST, SHARE * counts.requests):
        return (
            Trouble.OUTAGE,
            "failing",
            f"{counts.errors:,} of {counts.requests:,} requests to {version} failed {LATELY}.",
        )
    if counts.degraded < max(FEWEST, SHARE * counts.recalls):
        return None
    hour = traffic.total(traffic.by_version(deployment, timezone.now() - USUAL).values())
    lately = traffic.total(recent.values())
    usual = (hour.degraded - lately.degraded) / max(hour.recalls - lately.recalls, 1)
    trouble = Trouble.JUMP if counts.degraded >= JUMP * usual * counts.recalls else Trouble.DEGRADED
    return (
        trouble,
        "degraded",
        f"{counts.degraded:,} of {counts.recalls:,} recalls by {version} were degraded {LATELY}.",
    )
