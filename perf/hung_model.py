"""A served memory whose model hangs. Run: python -m perf.hung_model [CLIENTS] [TIMEOUT]

Half the clients recall twice with a timeout, and half once with none. One more writes, and asks for /healthz.
"""

import http.client
import json
import secrets
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from perf.data import sentence
from perf.harness import new_home, start_django
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer

SCOPES, EPISODES, PATIENCE = 20, 5, 40
TOKEN = secrets.token_hex()


def send(url: str, path: str, body: dict | None = None) -> tuple[float, int | str]:
    """Return the seconds that a request took, and its status."""
    started = time.monotonic()
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        try:
            connection.request(
                "POST" if body else "GET", path, body and json.dumps(body), {"Authorization": f"Bearer {TOKEN}"}
            )
            reply = connection.getresponse()
            status = "empty" if json.load(reply).get("text") == "" else reply.status
        except TimeoutError:
            status = "no answer"
    return time.monotonic() - started, status


def question(number: int) -> dict:
    return {"scope": f"user{number % SCOPES}", "question": f"What is note {number}?"}


def write(url: str, number: int) -> tuple[float, int | str]:
    return send(url, "/v1/episodes", {"scope": f"user{number % SCOPES}", "text": sentence(number)})


def measure(url: str, clients: int, timeout: float) -> dict[str, list]:
    log = defaultdict(list)

    def client(number: int) -> None:
        name, limit = (f"recall, timeout {timeout:g}", {"timeout": timeout}) if number % 2 else ("recall, none", {})
        for _ in range(2 if limit else 1):
            log[name].append(send(url, "/v1/recall", question(number) | limit))

    with ThreadPoolExecutor(clients) as pool:
        recalls = [pool.submit(client, number) for number in range(clients)]
        while not all(each.done() for each in recalls):
            log["write"].append(write(url, SCOPES * EPISODES + len(log["write"])))
            log["/healthz"].append(send(url, "/healthz"))
            time.sleep(0.1)
    return log


if __name__ == "__main__":
    clients, timeout = int(sys.argv[1]) if sys.argv[1:] else 200, float(sys.argv[2]) if sys.argv[2:] else 5
    new_home()
    start_django()
    from tests.runtime.server.served import Package

    with (
        ScriptedServer(ScriptedModels()) as server,
        TemporaryDirectory() as folder,
        closing(Package(Path(folder), server)) as package,
    ):
        package.env["MSTAR_SERVE_TOKEN"] = TOKEN
        package.serve()
        for number in range(SCOPES * EPISODES):
            write(package.url, number)
        for number in range(SCOPES):
            send(package.url, "/v1/recall", question(number))
        over, respond = threading.Event(), server.respond
        server.respond = lambda call: over.wait() and respond(call)
        log = measure(package.url, clients, timeout)
        over.set()
    print("| request | median | slowest | answers |\n| --- | --- | --- | --- |")
    for name, results in sorted(log.items()):
        seconds, statuses = zip(*results, strict=True)
        print(f"| {name} | {median(seconds):.3f} s | {max(seconds):.2f} s | {dict(Counter(statuses))} |")
