"""Jobs that choose a run's cases. The paper's way needs embeddings, so it cannot happen in the conductor."""

from benchmarks.evaluation import evaluations
from benchmarks.evaluation.benches import bench_for
from evolution.models import Generation, Run
from evolution.search import cases, timeline, vetting
from evolution.search.cases import Cases
from workers.lease import Lease

PLAIN_F1_VERSION = 1  # the paper's token F1 knows nothing of numbers


def choose_cases(run_id: int, lease: Lease) -> None:
    run = Run.objects.filter(pk=run_id, cases__isnull=True).first()
    if run is None:
        return
    bench, settings = run.test_bench, run.settings
    if settings.paper:
        chosen, episodes = cases.draw_as_the_paper(bench.dataset, settings)
        scorer = "token-f1" if bench.scorer == "locomo" else bench.scorer
        bench = bench_for(
            bench.dataset,
            bench.cast,
            scorer=scorer,
            limits=bench.limits,
            attempts=bench.attempts,
            episodes=episodes,
            scorer_version=PLAIN_F1_VERSION if scorer == "token-f1" else bench.scorer_version,
        )
    else:
        chosen = cases.draw(bench.dataset, settings)
    with lease.saving():
        Run.objects.filter(pk=run_id).update(cases=chosen.to_json(), bench=bench)


def choose_rotating(generation_id: int, lease: Lease) -> None:
    generation = Generation.objects.filter(pk=generation_id).first()
    if generation is None:
        return
    run, settings = generation.run, generation.run.settings
    spare = Cases.from_json(run.cases).rotating
    turn = run.generations.filter(number__lt=generation.number, manual=False).count()
    fresh, reused = cases.in_turn(spare, settings.rotating, turn)
    if settings.paper:
        fresh, reused = cases.central_cases(spare, settings.rotating, settings.seed + generation.number), False
    patch = vetting.fit_of_seed(generation, lease)
    with lease.saving():
        unchanged = Generation.objects.filter(
            pk=generation_id, rotating=None, parent=generation.parent, state=Generation.State.ROTATING
        )
        if unchanged.exists():
            ids = list(dict.fromkeys([*fresh, *run.pinned]))
            unchanged.update(
                rotating=evaluations.begin(generation.parent.program, run.bench, ids, run.account, "rotating")
            )
            if patch:
                patch.keep()
            if reused and not generation.passed_over and not cases.in_turn(spare, settings.rotating, turn - 1)[1]:
                timeline.note(run, "The rotating cases have run out. From here on, those used longest ago come again.")
