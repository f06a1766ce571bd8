"""Many people watching live runs on a team server. Run: python -m perf.open_pages [PAGES]

Each page has a session and a socket of its own, and on a hint it reads itself again, as static/mstar.js does.
"""

import asyncio
import json
import os
import sys
import time
from urllib.parse import urlsplit

from websockets.asyncio.client import connect

from perf.harness import percentile
from perf.team_server import WEB, installation, start_run
from tests.installation import Installation
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer
from tests.servers import Servers

RUNS, CHANGES, IDLE_SECONDS, REST_SECONDS = 10, 30, 125, 0.05
SIGN_IN = """
from django.test import Client
for number in range({}):
    user = User.objects.create(username=f"watcher{{number}}")
    Membership.objects.create(team=Team.objects.get(), user=user, role=20)
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    print(client.session.session_key)
"""


class Page:
    def __init__(self, site: Installation, session: str, run: int) -> None:
        self.site, self.cookie, self.run = site, f"mstar_session={session}", run
        self.shown: dict[str, float] = {}  # when each awaited text first showed
        self.awaited: set[str] = set()
        self.opened, self.stale = asyncio.Event(), asyncio.Event()

    async def listen(self) -> None:
        address = self.site.url.replace("http", "ws") + f"/ws/?lanes={self.run}"
        headers = {"Cookie": self.cookie}
        async with connect(address, origin=self.site.url, additional_headers=headers, open_timeout=60) as socket:
            self.opened.set()
            async for message in socket:
                if self.run in json.loads(message)["lanes"]:  # here each run's lane has the run's number
                    self.stale.set()

    async def reload(self) -> None:
        url = urlsplit(self.site.url)
        request = f"GET /runs/{self.run}/ HTTP/1.0\r\nHost: {url.netloc}\r\nX-Live: 1\r\nCookie: {self.cookie}\r\n\r\n"
        while await self.stale.wait():
            self.stale.clear()
            reader, writer = await asyncio.open_connection(url.hostname, url.port)
            writer.write(request.encode())
            text = (await reader.read()).decode()
            writer.close()
            assert text.startswith("HTTP/1.1 200"), text[:500]
            self.shown = {each: time.monotonic() for each in self.awaited if each in text} | self.shown
            await asyncio.sleep(REST_SECONDS)


async def change(site: Installation, pages: list[Page], run: int, words: str) -> list[float]:
    """The seconds from just before a change is asked for, until each page of its run shows it."""
    watching = [page for page in pages if page.run == run]
    for page in watching:
        page.awaited = {words}
    started = time.monotonic()
    await asyncio.to_thread(site.api, f"/runs/{run}/actions", {"action": "extend", "reason": words})
    async with asyncio.timeout(60):
        while not all(words in page.shown for page in watching):
            await asyncio.sleep(0.05)
    return [page.shown[words] - started for page in watching]


async def watch(site: Installation, sessions: list[str]) -> None:
    runs = [start_run(site, seed=seed, generations=50) for seed in range(RUNS)]  # at rest, since there is no worker yet
    pages = [Page(site, session, runs[number % RUNS]) for number, session in enumerate(sessions)]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job()) for page in pages for job in (page.listen, page.reload)]
        await asyncio.gather(*(page.opened.wait() for page in pages))
        await asyncio.sleep(IDLE_SECONDS)
        woken = [delay for run in runs for delay in await change(site, pages, run, "After the rest.")]
        print(f"after two idle minutes, {len(woken)} of {len(pages)} pages showed the next change", flush=True)
        site.spawn("worker")
        await asyncio.sleep(15)
        delays, calls = [], len(site.server.calls)
        for number in range(CHANGES):
            delays += await change(site, pages, runs[number % RUNS], f"Change {number}.")
            await asyncio.sleep(1)
        print(
            f"{len(pages)} pages of {RUNS} live runs, which made {len(site.server.calls) - calls} calls meanwhile: "
            f"a change shows in {percentile(delays, 0.5):.2f} s (median), {percentile(delays, 0.95):.2f} s (95th)"
        )
        for task in tasks:
            task.cancel()


if __name__ == "__main__":
    with Servers() as servers:
        os.environ |= servers.env
        with ScriptedServer(ScriptedModels(), latency=2.0) as server, installation(server) as site:
            site.run("load", site.data)
            count = sys.argv[1] if sys.argv[1:] else 200
            sessions = site.spawn("shell", "--verbosity", 0, "--command", SIGN_IN.format(count)).communicate()[0]
            site.up(*WEB)
            asyncio.run(watch(site, sessions.split()))
