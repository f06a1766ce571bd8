"""The team's and a run's Spend page, with 200,000 calls for 500 programs. Run: python -m perf.spend [OTHER_CHECKOUT]"""

import random
import subprocess
import sys
import time
from pathlib import Path

from perf.harness import new_home, percentile, start_django

CALLS, PROGRAMS = 200_000, 500
STAGES = [("agent", "extract"), ("agent", "query"), ("agent", "answer"), ("judge", "judge"), ("reflector", "reflect")]


def fill(world) -> None:
    from providers.models import Call, Month

    run, draw = world.evolve(generations=1), random.Random(0)
    programs = [world.program(name=f"r1-g{number}").pk for number in range(PROGRAMS)]
    same = {
        "team": world.team,
        "account": run.account,
        "month": Month.objects.get(),
        "connection_id": world.connection.pk,
    }
    for _ in range(CALLS // 5_000):
        Call.objects.bulk_create(
            Call(
                **same,
                program_id=draw.choice(programs),
                role=role,
                stage=stage,
                model=role,
                status=draw.choices(["answered", "replayed", "failed", "lost"], [960, 30, 9, 1])[0],
                key=f"{draw.getrandbits(256):064x}",
                input_tokens=draw.randrange(4_000),
                output_tokens=draw.randrange(400),
                cost=draw.random() / 100,
            )
            for role, stage in draw.choices(STAGES, k=5_000)
        )


def measure() -> None:
    new_home()
    start_django()
    from django.conf import settings

    from tests.scripted.models import ScriptedModels
    from tests.scripted.server import ScriptedServer
    from tests.world import World

    settings.ALLOWED_HOSTS.append("testserver")
    with ScriptedServer(ScriptedModels()) as server:
        world = World(server, "perf")
        fill(world)
    client = world.client()
    for path in ("/spend/", "/runs/1/spend/"):
        wall, cpu = [], []
        for _ in range(7):
            began, used = time.monotonic(), time.process_time()
            assert client.get(path).status_code == 200
            wall.append(1_000 * (time.monotonic() - began))
            cpu.append(1_000 * (time.process_time() - used))
        print(
            f"{Path.cwd()} {path}: median {percentile(wall, 0.5):.0f} ms, CPU {percentile(cpu, 0.5):.0f} ms", flush=True
        )


if __name__ == "__main__":
    measure()
    for checkout in sys.argv[1:]:
        subprocess.run([sys.executable, "-c", Path(__file__).read_text()], cwd=checkout, check=True)
