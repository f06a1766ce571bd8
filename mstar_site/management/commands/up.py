import argparse
import asyncio
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from dataclasses import replace

import uvicorn
from django.conf import settings
from django.db import connection

from benchmarks.data import datasets, staging
from deployments.hosting import Host
from evolution.control import runs
from evolution.settings import PRESETS, STRONG_SEED
from formats import SAMPLE
from mstar_runtime.sandbox import warm_up
from mstar_site.celery import start_worker
from mstar_site.management.command import MstarCommand, Result
from programs import catalogue
from providers.choices import Cast, builtin_reader
from providers.environment import cast_from_environment
from teams import accounts
from teams.errors import Refused
from teams.models import AuditEntry, Team, User
from workers import push

PORT = 8000
EVERYWHERE = ("0.0.0.0", "::", "")


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", metavar="H")
        parser.add_argument("--port", type=int, metavar="P", help=f"default: the first that is free from {PORT}")
        parser.add_argument("--no-browser", action="store_true")
        parser.add_argument("--no-sample", action="store_true", help="do not start the sample run on the first start")
        parser.add_argument("--no-worker", action="store_true", help="leave the work to `mstar worker`")

    def run(self, options: argparse.Namespace) -> Result:
        listener = _listen(options.host, options.port)
        address = settings.MSTAR_URL or _address(options.host, listener.getsockname()[1])
        if not settings.MSTAR_URL:
            settings.ALLOWED_HOSTS.append("*" if options.host in EVERYWHERE else options.host)
        team = self.team if options.team else Team.objects.earliest("pk")
        cast_from_environment(team)  # so that the forms offer them
        Team.objects.filter(address__regex=r"^(http://127\.0\.0\.1:\d+)?$").update(address=address)
        staging.discard_abandoned()
        landing = "" if options.no_sample else _start_sample(team)
        worker = None if options.no_worker else start_worker()
        threading.Thread(target=warm_up, daemon=True).start()
        owner = accounts.ensure_owner()
        how_to_sign_in = _how_to_sign_in(address, owner)
        opened = "" if options.no_browser else address + accounts.sign_in_path(owner) + landing
        connection.close()
        with suppress(KeyboardInterrupt), Host() as host:
            asyncio.run(_serve(listener, host, how_to_sign_in, opened))
        if worker:
            worker.stop()
        return Result("")


def _how_to_sign_in(address: str, owner: User) -> str:
    """Say how to sign in. Others may read a log, so it gets a link only while the owner has no password."""
    if owner.has_usable_password() and not sys.stdout.isatty():
        return f"Sign in at {address}/sign-in/ with your password, or run `mstar link`."
    return f"Sign in with this link, which works once:\n\n    {address}{accounts.sign_in_path(owner)}"


async def _serve(listener: socket.socket, host: Host, how_to_sign_in: str, page: str) -> None:
    from mstar_site.asgi import application

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it has stopped
    push.send_from(asyncio.get_running_loop())
    config = uvicorn.Config(
        host.before(application),
        lifespan="off",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=1,
        ws_per_message_deflate=False,  # a hint is a few bytes
    )
    print(f"Mstar is up. {how_to_sign_in}\n\nCtrl-C stops it; runs go on at the next start.", flush=True)
    if page:
        threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()
    await uvicorn.Server(config).serve([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    problem = ""
    for candidate in range(PORT, PORT + 20) if port is None else [port]:
        try:
            listener = socket.create_server((host, candidate), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", error)
            problem = f"Cannot listen on {host}:{candidate}: {cause}. Choose another --port or --host."
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise Refused(problem)


def _address(host: str, port: int) -> str:
    if host in EVERYWHERE:
        return f"http://127.0.0.1:{port}"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _start_sample(team: Team) -> str:
    """Start a free sample run if no run was ever started, and return the query that leads to its page."""
    if AuditEntry.objects.filter(action__startswith="started Run").exists():
        return ""
    seeds = [catalogue.builtin(team, name) for name in ("vector-search", "experience-learner")]  # with room to improve
    settings = replace(PRESETS["quick"], references=STRONG_SEED)
    plan = runs.RunPlan(
        datasets.find(team, SAMPLE), settings, Cast(builtin_reader(team)), seeds=seeds, name="Sample run"
    )
    return f"?next={runs.start(plan).get_absolute_url()}"
