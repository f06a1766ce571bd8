"""Starting a run from another's programs."""

from dataclasses import replace

from django.db import transaction

from benchmarks.models import Bench, CaseResult, Evaluation, Step
from benchmarks.scorers import newest_version, scorer_label
from evolution.control import runs
from evolution.models import Candidate, Run
from evolution.search import cases, timeline
from evolution.search.cases import Cases
from mstar_runtime.chat import BUILTIN_INT8
from providers.models import Account
from teams.errors import Refused
from teams.models import User


def pool_as_of(source: Run, generation: int) -> list[Candidate]:
    pool = source.candidates.filter(number__lte=generation, retired=False, evaluation__status=Evaluation.Status.SCORED)
    return list(pool.select_related("program", "evaluation").order_by("number", "pk"))


def fork(
    source: Run, chosen: list[Candidate], plan: runs.RunPlan, by: User | None = None, as_of: int | None = None
) -> Run:
    """Scores carry over only where the bench and the static cases are the same. The source run is not touched.

    A fork that carries scores over keeps the version of the scorer that gave them.
    """
    if not chosen:
        raise Refused(f"{source} has no scored program to fork yet.")
    plan.model_warnings()  # the endpoints are asked now, since they cannot be inside the transaction
    plan.reach_baseline()
    return _fork(source, chosen, plan, by, as_of)


@transaction.atomic
def _fork(source: Run, chosen: list[Candidate], plan: runs.RunPlan, by: User | None, as_of: int | None) -> Run:
    run = runs.start(replace(plan, seeds=[candidate.program for candidate in chosen]), by, reached=True)
    what = str(chosen[0]) if as_of is None else f"the pool as of generation {as_of}"
    run.source, run.origin = source, f"{what} of {source} ({source.name})"
    carried = _adopt_cases(run, source)
    copies = dict(zip([c.pk for c in chosen], run.candidates.order_by("pk"), strict=True))
    for candidate in chosen:
        copy = copies[candidate.pk]
        copy.parent = copies.get(candidate.parent_id or 0)
        if carried and candidate.evaluation and candidate.scored and _serves(candidate.evaluation, run):
            copy.evaluation = _copy(candidate.evaluation, run.account)
        copy.save()
    run.save()
    scores = "Its scores carry over." if carried else "The data, cases or models differ, so it is scored afresh."
    timeline.note(run, f"Forked from {run.origin}. {scores}{_earlier_scorer(run.test_bench)}", kind="steering", by=by)
    return run


def _serves(evaluation: Evaluation, run: Run) -> bool:
    """One from before costs were recorded cannot be held to a budget. Scoring it again replays its calls."""
    return evaluation.bench_id == run.bench_id and (
        not run.settings.budgets or "read_calls" in evaluation.serving_costs
    )


def _adopt_cases(run: Run, source: Run) -> bool:
    ours, theirs = run.settings, source.settings
    if source.cases is None or (ours.paper, ours.seed, ours.static) != (theirs.paper, theirs.seed, theirs.static):
        return False
    if not _same_but_for_version(run.test_bench, source.test_bench):
        return False
    run.test_bench = source.test_bench
    test = cases.draw(run.bench.dataset, ours).test
    run.cases, run.bench = replace(Cases.from_json(source.cases), test=test).to_json(), source.bench
    return True


def _same_but_for_version(ours: Bench, theirs: Bench) -> bool:
    models = ("agent_id", "judge_id", "answerer_id", "system_prompt")
    settings = (*models, "dataset_id", "scorer", "limits", "attempts", "episodes", "source_ids")
    only_finer = theirs.embedder is None and ours.embedder and ours.embedder.name == BUILTIN_INT8
    same_embedder = ours.embedder_id == theirs.embedder_id or bool(only_finer)
    return same_embedder and all(getattr(ours, name) == getattr(theirs, name) for name in settings)


def _earlier_scorer(bench: Bench) -> str:
    if bench.scorer_version == newest_version(bench.scorer):
        return ""
    return f" So it keeps {scorer_label(bench.scorer, bench.scorer_version)}. A new run gets the corrected scorer."


def _copy(evaluation: Evaluation, account: Account) -> Evaluation:
    steps, results = list(evaluation.steps.order_by("pk")), list(evaluation.results.order_by("pk"))
    copy = Evaluation.objects.get(pk=evaluation.pk)
    copy.pk, copy.account = None, account
    copy.save()
    rows: list[Step | CaseResult] = [*steps, *results]
    for row in rows:
        row.pk, row.evaluation = None, copy
    Step.objects.bulk_create(steps)
    CaseResult.objects.bulk_create(results)
    return copy
