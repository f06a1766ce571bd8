"""Checks on all that Mstar depends on, each with its remedy."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings
from django.db import Error, connection
from django.db.models.functions import Now

from mstar_runtime.errors import Unavailable
from mstar_runtime.local.downloads import model_states, models_dir
from mstar_runtime.sandbox import sandbox_problem, unconfined
from programs.catalogue import NO_MEMORY, builtin_sources
from programs.trial import vet
from providers import probing
from providers.models import Connection
from teams.models import Team
from workers.models import Worker
from workers.presence import LEASE

LOW_DISK_BYTES = 500 * 1024**2


@dataclass(frozen=True)
class Check:
    name: str
    state: str  # ok, note or failed
    finding: str
    remedy: str = ""


def of_the_system() -> list[Check]:
    database = _database()
    return [_sandbox(), *_models(), database, _disk(), _broker(), *([_workers()] if database.state == "ok" else [])]


def of_connections(team: Team) -> Iterator[Check]:
    """Check each connection by listing its models, which costs nothing."""
    for each in Connection.objects.filter(team=team).order_by("pk"):
        try:
            yield Check(f"connection {each}", "ok", f"It offers {len(probing.models_of(each))} models.")
        except Unavailable as error:
            yield Check(f"connection {each}", "failed", str(error), "Correct its address or key on the Models page.")


def _sandbox() -> Check:
    if unconfined():
        return Check("sandbox", "note", f"Programs run unconfined: {sandbox_problem()}.", "Run on Linux 5.13 or newer.")
    try:
        problem = vet(builtin_sources()[NO_MEMORY]).error
    except Unavailable as error:
        problem = str(error)
    if problem:
        return Check("sandbox", "failed", problem, "Run on Linux 5.13 or newer, with Landlock and seccomp allowed.")
    if sandbox_problem():
        found = f"There is none: {sandbox_problem()}. Only Mstar's own programs run, and those that are approved."
        return Check("sandbox", "note", found, "To run any program safely, use Linux 5.13 or newer.")
    return Check("sandbox", "ok", "A program ran under Landlock, seccomp and resource limits.")


def _models() -> Iterator[Check]:
    for state in model_states():
        remedy = f"It downloads on first use. With no network, copy it from another machine into {models_dir()}."
        found = ("ok", "It is on this machine.", "") if state.ready else ("note", "It is not downloaded yet.", remedy)
        yield Check(f"model {state.name}", *found)


def _database() -> Check:
    try:
        connection.cursor().execute("SELECT 1")
    except Error as error:
        remedy = "Check DATABASE_URL and the server, or that MSTAR_HOME can be written."
        return Check("database", "failed", str(error).strip(), remedy)
    return Check("database", "ok", f"{connection.display_name} answers.")


def _disk() -> Check:
    free = shutil.disk_usage(settings.MSTAR_HOME).free
    finding = f"{free / 1024**3:,.1f} GB are free in MSTAR_HOME."
    if free > LOW_DISK_BYTES:
        return Check("disk", "ok", finding)
    return Check("disk", "note", finding, "Make room, or run `mstar prune`.")


def _broker() -> Check:
    if not settings.REDIS_URL:
        return Check("broker", "ok", "In memory, for one process.")
    import redis

    try:
        redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=2, socket_timeout=2).ping()
    except (redis.RedisError, ValueError) as error:
        remedy = "Check REDIS_URL and the server. Runs go on, but pages only poll."
        return Check("broker", "failed", f"Redis does not answer: {error}", remedy)
    return Check("broker", "ok", "Redis answers.")


def _workers() -> Check:
    if count := Worker.objects.filter(private=False, seen_at__gte=Now() - LEASE).count():
        return Check("workers", "ok", f"{count} at work.")
    remedy = "Start `mstar up` or `mstar worker`."
    return Check("workers", "note", "None is running, so only commands make progress.", remedy)
