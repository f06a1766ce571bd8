"""A deployment's pages and metrics, with a million recalls. Run: python -m perf.overview

The recalls are spread over every minute of 30 days and two versions, which gives the most tallies to add up.
"""

import shutil
import time
from datetime import timedelta
from functools import partial

from perf.harness import new_home, percentile, start_django

HOME = new_home()
start_django()
from django.conf import settings  # noqa: E402
from django.utils import timezone  # noqa: E402

from deployments import metrics  # noqa: E402
from deployments.models import Tally  # noqa: E402
from tests.deployments.deployed import deployed, publish  # noqa: E402
from tests.scripted.models import ScriptedModels  # noqa: E402
from tests.scripted.server import ScriptedServer  # noqa: E402
from tests.world import World  # noqa: E402

MINUTES = 30 * 24 * 60
COUNTS = {"requests": 15, "recalls": 12, "within_25": 12, "milliseconds": 240, "helpful": 2, "calls": 3, "cost": 0.01}


def main() -> None:
    settings.ALLOWED_HOSTS.append("testserver")
    with ScriptedServer(ScriptedModels()) as server:
        world = World(server, "perf")
    live, candidate = (publish(world.team, world.owner, name) for name in ("vector-search", "full-context"))
    deployment, now = deployed(live), timezone.now().replace(second=0, microsecond=0)
    deployment.canaries.create(candidate=candidate, control=live, share=0.5, started=now - timedelta(minutes=MINUTES))
    Tally.objects.bulk_create(
        Tally(deployment=deployment, version=version, minute=now - timedelta(minutes=back), **COUNTS)
        for back in range(MINUTES, -1, -1)
        for version in (live, candidate)
    )
    client, page = world.client(), deployment.get_absolute_url()
    paths = ("/deployments/", page, f"{page}?span=day", f"{page}?span=month", f"{page}canary/")
    requests = {path: partial(client.get, path) for path in paths} | {"/metrics": partial(metrics.respond, deployment)}
    for name, request in requests.items():
        times = []
        for _ in range(7):
            started = time.process_time()
            status = request().status_code
            times.append(1000 * (time.process_time() - started))
        print(f"{name}: {status}, median {percentile(times, 0.5):.0f} ms of processor time", flush=True)


if __name__ == "__main__":
    try:
        main()
    finally:
        shutil.rmtree(HOME)
