"""Pages of a run with 500 programs and 60,000 case results. Run: python -m perf.pages"""

import random
import time

from perf.harness import new_home, percentile, start_django

new_home()
start_django()
from django.conf import settings  # noqa: E402
from django.db import connection, transaction  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402

from evolution.control import forks  # noqa: E402
from evolution.models import Candidate, Event, Patch  # noqa: E402
from tests.scripted.models import ScriptedModels, rows  # noqa: E402
from tests.scripted.server import ScriptedServer  # noqa: E402
from tests.world import World  # noqa: E402


@transaction.atomic
def grow(run) -> None:
    """Copies of the first generation, each bred from one of the 30 before it."""
    generation, patch, draw = run.generations.get(), Patch.objects.get(), random.Random(0)
    first = generation.child
    program, pool = first.program, list(run.candidates.all())
    for number in range(2, 500):
        parent = draw.choice(pool[-30:])
        program.pk, program.name, program.parent_id = None, f"r1-g{number}", parent.program_id
        program.save()
        pool.append(
            Candidate.objects.create(
                run=run,
                program_id=program.pk,
                number=number,
                parent=parent,
                evaluation=forks._copy(first.evaluation, run.account),
            )
        )
        generation.pk, generation.number, generation.parent, generation.child = None, number, parent, pool[-1]
        generation.save()
        patch.pk, patch.generation_id = None, generation.pk
        patch.save()
        Event.objects.create(run=run, kind="progress", text=f"{program} was scored.")


if __name__ == "__main__":
    settings.ALLOWED_HOSTS.append("testserver")
    with ScriptedServer(ScriptedModels()) as server:
        world = World(server, "perf")
        grow(world.evolve(world.dataset(rows(6, 40)), generations=1, static=120, test=20, racing=False))
    client = world.client()
    last = Candidate.objects.latest("pk")
    paths = [
        "/",
        "/runs/1/",
        *(f"/runs/1/?program={last.pk}&tab={tab}" for tab in ("", "diff", "cases")),
        "/runs/1/grid/",
        "/runs/1/grid/?order=specialists+first&page=20",
        "/runs/1/failures/",
        f"/runs/1/compare/?program={last.pk}",
        f"/evaluations/{last.evaluation_id}/",
        "/runs/1/verdict/",
        "/runs/1/timeline/",
    ]
    paths += [
        "/runs/1/spend/",
        "/patches/400/",
        f"/evaluations/{last.evaluation_id}/?q=kettle",
        "/results/50000/",
        last.program.get_absolute_url(),
        "/library/",
    ]
    for path in paths:
        times = [(time.monotonic(), client.get(path), time.monotonic()) for _ in range(9)]
        with CaptureQueriesContext(connection) as queries:
            status = client.get(path).status_code
        print(
            f"{path}: {status}, {1000 * percentile([end - start for start, _, end in times], 0.5):.0f} "
            f"ms, {len(queries)} queries"
        )
