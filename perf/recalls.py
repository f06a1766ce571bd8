"""The pages of a deployment's log, with a million recalls. Run: python -m perf.recalls [RECALLS] [POSTGRES_URL]

Each recall holds 3,000 characters of text, and one in 50 has feedback. The store needs about 5 GB while this runs.
"""

import json
import random
import shutil
import sys
import time
from datetime import datetime, timedelta

from perf.harness import new_home, percentile, start_django

HOME = new_home()
start_django()
from django.conf import settings  # noqa: E402

from deployments import recalls, stores  # noqa: E402
from mstar_runtime.serving.store.events import sortable  # noqa: E402
from providers import keys  # noqa: E402
from tests.deployments.traffic import serving  # noqa: E402
from tests.scripted.models import ScriptedModels  # noqa: E402
from tests.scripted.server import ScriptedServer  # noqa: E402
from tests.world import World  # noqa: E402

START, SCOPES, BATCH = datetime(2026, 1, 1), 10_000, 10_000


def fill(journal, count: int) -> None:
    draw, expires = random.Random(0), int(time.time()) + 86_400
    words = ["".join(draw.choices("abcdefghé", k=5)) for _ in range(500)]
    body = {"question": "Where is order N?", "now": None, "earlier": [], "text": " ".join(words), "sources": ["moved"]}
    body |= {"degraded": False, "head": 1, "version": "support@1", "milliseconds": 12.0}
    plain, wrong = (json.dumps(body | {"feedback": each}, ensure_ascii=False) for each in (None, {"helpful": False}))
    recalls.index(journal)
    for first in range(0, count, BATCH):
        with journal.database.transaction(durable=False) as run:
            for n in range(first, min(count, first + BATCH)):
                text = journal.database.padding + (plain if n % 50 else wrong).replace("N", str(n), 1)
                row = (f"{n:032x}", f"customer-{draw.randrange(SCOPES)}", sortable(START + timedelta(seconds=n)))
                run("INSERT INTO recalls VALUES (?, ?, ?, ?, ?)", *row, expires, text)


def main(count: int, address: str) -> None:
    settings.ALLOWED_HOSTS.append("testserver")
    with ScriptedServer(ScriptedModels()) as server:
        world = World(server, "perf")
        deployment, recall = serving(world, encrypted_store=keys.encrypt(address))
    client, log = world.client(), f"/deployments/{deployment.pk}/recalls/"
    searches = {
        "the newest": {},
        "the middle, by time": {"before": (START + timedelta(seconds=count // 2)).isoformat()},
        "reported as wrong": {"only": "failed"},
        "one customer": {"scope": "customer-7"},
        "words that none has": {"words": "nowhere"},
        "words that none has, with feedback": {"words": "nowhere", "only": "feedback"},
        "degraded, which none is": {"only": "degraded"},
    }
    paths = {name: client.post(log, form)["Location"] for name, form in searches.items()}
    paths |= {"a recall": f"{log}{recall}/", "a customer": f"/deployments/{deployment.pk}/customers/1/"}
    with stores.journal(deployment) as journal:
        fill(journal, count)
        for name, path in paths.items():
            times = []
            for _ in range(5):
                started = time.monotonic()
                status = client.get(path).status_code
                times.append(1000 * (time.monotonic() - started))
            print(f"{name}: {status}, median {percentile(times, 0.5):.0f} ms, first {times[0]:.0f} ms", flush=True)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, sys.argv[2] if sys.argv[2:] else "")
    finally:
        shutil.rmtree(HOME)
