"""Ten promotions and rollbacks of a deployment on PostgreSQL, under load. Run: python -m perf.switching"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.deployments.switching import Fleet
from tests.installation import Installation
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer
from tests.servers import Servers

PROMOTIONS, CLIENTS = 10, 4


def main() -> None:
    with Servers() as servers, ScriptedServer(ScriptedModels()) as server, tempfile.TemporaryDirectory() as folder:
        os.environ.update(servers.env)
        with Installation(Path(folder), server) as site:
            fleet, began = Fleet(site, versions=3), time.monotonic()
            outcome = fleet.switch_under_load(PROMOTIONS, CLIENTS)
            print(site.log[-2_000:])
    print(f"{outcome.requests:,} requests in {time.monotonic() - began:.0f} s; failed: {outcome.failed}")
    print(f"{len(outcome.written):,} writes, {len(outcome.lost)} lost")
    print(f"recalls without the last write: {len(outcome.stale)}; degraded: {outcome.degraded}")
    for name in ("builds", "promotions", "rollbacks"):
        seconds = getattr(outcome, name)
        print(f"{name}: median {median(seconds):.1f} s, longest {max(seconds):.1f} s")


if __name__ == "__main__":
    main()
