"""A recall through a deployment, beside one through `serve` with a store.

Run: python -m perf.deployed_recalls [PROGRAM ...]
One client asks the three servers in turn, so that all meet the same load on the machine. The embedder is built in, or
with --hosted a scripted endpoint, whose calls a deployment enters in the ledger.
"""

import argparse
import http.client
import json
import re
import secrets
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from perf.data import sentence
from perf.harness import ROOT, percentile
from perf.processes import cpu_seconds, descendants
from perf.serving import question, shown
from tests.installation import Installation
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer

DEPLOY = """
import django, sys
django.setup()
from providers.environment import cast_from_environment
from teams.accounts import ensure_owner, find_team, hash_token
from tests.deployments.deployed import deployed, publish
deployment = deployed(publish(find_team(None), ensure_owner(), sys.argv[1]))
deployment.tokens.update(token_hash=hash_token(sys.argv[2]))
if embedder := cast_from_environment(deployment.team).embedder:
    deployment.entry.versions.update(snapshot={"models": {"embedder": embedder.name}, "scores": []})
print(deployment.path)
"""
SECRET = secrets.token_hex()
HEADERS = {"Authorization": f"Bearer {SECRET}", "Content-Type": "application/json"}
WARMING = 20  # recalls that are not timed


class Client:
    def __init__(self, pid: int, url: str) -> None:
        self.pid, self.path = pid, urlsplit(url).path
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
        self.seconds: list[float] = []

    def post(self, route: str, **body: str) -> float:
        started = time.perf_counter()
        self.connection.request("POST", f"{self.path}/v1/{route}", json.dumps(body).encode(), HEADERS)
        reply = json.load(response := self.connection.getresponse())
        assert response.status == 200, reply
        assert not reply.get("degraded"), reply
        return time.perf_counter() - started

    def close(self) -> None:
        self.connection.close()

    @property
    def cpu(self) -> float:
        return sum(map(cpu_seconds, descendants(self.pid)))


def start(site: Installation, program: str, hosted: bool) -> dict[str, Client]:
    site.env = {name: value for name, value in site.env.items() if not name.endswith("_MODEL")}
    site.env |= {"MSTAR_EMBEDDING_MODEL": "embedder"} if hosted else {}
    site.run("token")  # makes the database
    manage, site.command = site.command, [site.command[0], "-c", DEPLOY]
    deploying = site.spawn(program, SECRET, DJANGO_SETTINGS_MODULE="mstar_site.settings", PYTHONPATH=str(ROOT))
    path = deploying.communicate()[0].strip()
    assert path, site.log
    site.command = manage
    clients = {}
    for name, store in (("`serve` with a store", ["--store", "own.db"]), ("`serve NAME`", [])):
        process = site.spawn("serve", "support", "--port", 0, *store, MSTAR_SERVE_TOKEN=SECRET)
        clients[name] = Client(process.pid, re.search(r"http://\S+", process.stdout.readline())[0])
    return clients | {"`up`": Client(site.up().pid, site.url + path)}


def measure(program: str, episodes: int, recalls: int, hosted: float | None) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="mstar-perf-")))
        server = stack.enter_context(ScriptedServer(ScriptedModels()))
        server.fault = lambda call: time.sleep(hosted or 0)
        site = stack.enter_context(Installation(folder, server, team_server=False))
        clients = start(site, program, hosted is not None)
        for client in clients.values():
            stack.enter_context(closing(client))
        # Two of them share a store, so each has a scope of its own, and finds no vector that another has made.
        for number in range(episodes):
            for name, client in clients.items():
                client.post("episodes", scope=name, text=sentence(number))
        for number in range(-WARMING, recalls):
            if number == 0:
                before = {name: client.cpu for name, client in clients.items()}
            for name, client in clients.items():
                client.seconds.append(client.post("recall", scope=name, question=question(1_000 + number)))
        plain = median(next(iter(clients.values())).seconds[WARMING:])
        for name, client in clients.items():
            seconds, cpu = client.seconds[WARMING:], (client.cpu - before[name]) / recalls
            times = f"{shown(median(seconds))} | {median(seconds) / plain:.2f} | {shown(percentile(seconds, 0.95))}"
            print(f"| {program} | {name} | {times} | {shown(cpu)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("programs", nargs="*", default=["hybrid-search", "full-context"])
    parser.add_argument("--episodes", type=int, default=100, help="in each server's scope")
    parser.add_argument("--recalls", type=int, default=300, help="of each server")
    parser.add_argument("--hosted", type=float, metavar="SECONDS", help="that the endpoint takes to answer")
    sizes = parser.parse_args()
    print("| program | server | median | ratio | 95th percentile | processor time |\n" + "| --- " * 6 + "|")
    for program in sizes.programs:
        measure(program, sizes.episodes, sizes.recalls, sizes.hosted)


if __name__ == "__main__":
    main()
