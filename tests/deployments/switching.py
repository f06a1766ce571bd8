"""Three processes serve one deployment under load, while its label moves and one of them is killed."""

import json
import random
import re
import threading
import time
import urllib.request
from dataclasses import dataclass, field
from http.client import HTTPException
from itertools import count

from tests.installation import until
from tests.scripted.models import NOTES


@dataclass
class Outcome:
    requests: int = 0
    failed: list = field(default_factory=list)  # requests to a process that lives
    stale: list = field(default_factory=list)  # recalls that lack the write just acknowledged by another process
    degraded: int = 0
    written: set = field(default_factory=set)
    lost: set = field(default_factory=set)
    versions: set = field(default_factory=set)  # that recalls named
    builds: list = field(default_factory=list)  # seconds from a move of the label until it is built
    promotions: list = field(default_factory=list)  # seconds from there until every process runs it
    rollbacks: list = field(default_factory=list)  # seconds from the request until every process runs it


class Fleet:
    """`up` and two of `serve`. The store is on PostgreSQL where the installation is, and otherwise a file."""

    def __init__(self, site, versions):
        self.site, self.outcome = site, Outcome()
        self._killed, self._stopped, self._counting = set(), threading.Event(), threading.Lock()
        site.run("load", site.data)
        site.up()
        self.programs = [self._publish(number) for number in range(1, versions + 1)]
        store = ("--store", site.env["DATABASE_URL"]) if site.database else ()
        self.deployed = site.run("deploy", "support@1", "--fill", "houses", *store)
        self.serving = {self.deployed["url"]: None}
        self._serve(2)

    def switch_under_load(self, promotions, clients):
        """Promote the later versions in turn, and roll each back. Half way, kill a process, and start another."""
        threads = [threading.Thread(target=self._client, args=(number,)) for number in range(clients)]
        for thread in threads:
            thread.start()
        try:
            for turn in range(promotions):
                index = 1 + turn % (len(self.programs) - 1)
                self._promote(self.programs[index], f"support@{index + 1}", kill=turn == promotions // 2)
                began = time.monotonic()
                self.site.api("/deployments/support/rollback", {})
                self._all_run("support@1")
                self.outcome.rollbacks.append(time.monotonic() - began)
                self._recalled_by("support@1")
                print(f"Promoted and rolled back {turn + 1} of {promotions}.", flush=True)
                if len(self.serving) < 3 and turn + 1 < promotions:
                    self._serve(1)
        finally:
            self._stopped.set()
            for thread in threads:
                thread.join()
        scopes = {scope for scope, _ in self.outcome.written}
        self.outcome.lost = self.outcome.written - {(scope, key) for scope in scopes for key in self._stored(scope)}
        return self.outcome

    def send(self, url, path, body=None):
        headers = {"Authorization": f"Bearer {self.deployed['token']}", "Content-Type": "application/json"}
        request = urllib.request.Request(url + path, body and json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    def _publish(self, number):
        """Each version has its own prompt, so its build extracts every episode again."""
        program = self.site.api("/programs", {"source": NOTES.replace("Note the fact.", f"Note fact {number}.")})
        plan = {"programs": [program["name"]], "datasets": ["houses"], "agent": "agent", "embedder": "embedder"}
        self.site.api("/comparisons", plan | {"cases": 1})
        until(lambda: self.site.api(f"/programs/{program['id']}")["scores"])
        self.site.api(f"/programs/{program['id']}/publication", {"name": "support"})
        return program["id"]

    def _serve(self, more):
        for process in [self.site.spawn("serve", "support", "--port", 0) for _ in range(more)]:
            url = re.search(r"http://[\d.:]+\d", process.stdout.readline())[0]
            self.send(url, "/v1/scopes")
            self.serving = self.serving | {url: process}

    def _promote(self, program, version, *, kill):
        began = time.monotonic()
        self.site.api(f"/programs/{program}/publication", {"name": "support", "production": True})
        if kill:
            url, process = list(self.serving.items())[-1]
            self._killed.add(url)
            process.kill()
            self.serving = {each: process for each, process in self.serving.items() if each != url}
        until(lambda: self._live() == version)
        built = time.monotonic()
        self._all_run(version)
        self.outcome.builds.append(built - began)
        self.outcome.promotions.append(time.monotonic() - built)
        self._recalled_by(version)

    def _live(self):
        time.sleep(0.1)  # asking is work for the server too
        report = self.site.api("/deployments/support")
        assert not (report["build"] and report["build"]["error"]), report
        return report["version"]

    def _all_run(self, version):
        until(lambda: all(self.send(url, "/healthz")["version"] == version for url in self.serving))

    def _recalled_by(self, version):
        """Wait until the version has answered a client."""
        self.outcome.versions.discard(version)
        until(lambda: version in self.outcome.versions)

    def _client(self, number):
        """Write through one process, and recall through another."""
        draw, scope = random.Random(number), f"customer{number}"
        for turn in count():
            if self._stopped.wait(0.2):
                return
            writer, reader = draw.sample(list(self.serving), 2)
            episode = {"scope": scope, "id": f"e{turn}", "text": f"The parcel{number}x{turn} is in the van."}
            if not self._attempt(writer, "/v1/episodes", episode):
                continue
            self.outcome.written.add((scope, episode["id"]))
            if recall := self._attempt(reader, "/v1/recall", {"scope": scope, "question": "Where is the parcel?"}):
                with self._counting:
                    self.outcome.degraded += bool(recall["degraded"])
                self.outcome.versions.add(recall["version"])
                if f"parcel{number}x{turn} " not in recall["text"]:
                    self.outcome.stale.append(recall)

    def _attempt(self, url, path, body):
        with self._counting:
            self.outcome.requests += 1
        try:
            return self.send(url, path, body)
        except (OSError, HTTPException) as error:
            if url not in self._killed:
                self.outcome.failed.append(f"{path}: {error}")
            return None

    def _stored(self, scope):
        return [each["id"] for each in self.send(self.deployed["url"], f"/v1/export?scope={scope}")["episodes"]]
