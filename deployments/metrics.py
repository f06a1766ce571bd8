"""A deployment's figures in Prometheus's text format. Every process gives the same: those of the whole deployment."""

import math
from collections.abc import Iterator

from django.db import connection
from django.utils import timezone
from starlette.responses import Response

from deployments import health, traffic
from deployments.models import SILENCE, Deployment

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# Each column's metric. Feedback can be changed, so it may fall, and is no counter.
_METRICS = {
    "requests": ("requests_total", "Requests that reached the memory."),
    "errors": ("errors_total", "Requests that failed by no fault of the client's."),
    "writes": ("writes_total", "Episodes written."),
    "recalls": ("recalls_total", "Recalls answered."),
    "degraded": ("degraded_recalls_total", "Recalls that were answered, but degraded."),
    "helpful": ("helpful_recalls", "Recalls whose feedback is for them."),
    "unhelpful": ("unhelpful_recalls", "Recalls whose feedback is against them."),
    "calls": ("model_calls_total", "Answered calls to paid models."),
    "unpriced_calls": ("unpriced_model_calls_total", "Of those, the calls whose price is unknown."),
    "cost": ("cost_dollars_total", "What the priced calls cost, in US dollars."),
}


def respond(deployment: Deployment) -> Response:
    try:
        return Response("".join(f"{line}\n" for line in _lines(deployment)), media_type=CONTENT_TYPE)
    finally:
        connection.close()  # this is a thread of the memory's server, where Django closes none


def _lines(deployment: Deployment) -> Iterator[str]:
    counted, own = traffic.by_version(deployment), f'deployment="{deployment}"'  # a library name needs no escaping
    versions = {f'{own},version="{each}"': each.pk for each in deployment.entry.versions.order_by("number")}
    counts = {labels: counted.get(pk, traffic.Counts()) for labels, pk in versions.items()}
    for column, (name, words) in _METRICS.items():
        yield from _heading(name, "counter" if name.endswith("_total") else "gauge", words)
        yield from (f"mstar_{name}{{{labels}}} {round(getattr(each, column), 9)}" for labels, each in counts.items())

    yield from _heading("recall_seconds", "histogram", "How long recalls took.")
    for labels, each in counts.items():
        for most, count in each.within.items():
            bound = "+Inf" if math.isinf(most) else f"{most / 1_000:g}"
            yield f'mstar_recall_seconds_bucket{{{labels},le="{bound}"}} {count}'
        yield f"mstar_recall_seconds_sum{{{labels}}} {each.milliseconds / 1_000}"
        yield f"mstar_recall_seconds_count{{{labels}}} {each.recalls}"

    running = list(deployment.processes.filter(seen_at__gt=timezone.now() - SILENCE).values_list("live", flat=True))
    yield from _heading("processes", "gauge", "Processes that serve this version as the live one.")
    yield from (f"mstar_processes{{{labels}}} {running.count(pk)}" for labels, pk in versions.items())
    yield from _heading("well", "gauge", "1 while it runs with no trouble.")
    yield f"mstar_well{{{own}}} {int(health.of(deployment).badge == 'ok')}"


def _heading(name: str, kind: str, words: str) -> list[str]:
    return [f"# HELP mstar_{name} {words}", f"# TYPE mstar_{name} {kind}"]
