"""Starts a run from another run's programs."""

from dataclasses import replace

from django.db import transaction

from benchmarks.models import CaseResult, Evaluation, Step
from evolution.control import runs
from evolution.models import Candidate, Run
from evolution.search import cases, timeline
from evolution.search.cases import Cases
from providers.models import Account
from teams.errors import Refused
from teams.models import User


def pool_as_of(source: Run, generation: int) -> list[Candidate]:
    pool = source.candidates.filter(number__lte=generation, retired=False, evaluation__status=Evaluation.Status.SCORED)
    return list(pool.select_related("program", "evaluation").order_by("number", "pk"))


def fork(
    source: Run, chosen: list[Candidate], plan: runs.RunPlan, by: User | None = None, as_of: int | None = None
) -> Run:
    """Start a run from the chosen programs. Their scores carry over where the bench and static cases are the same."""
    if not chosen:
        raise Refused(f"{source} has no scored program to fork yet.")
    plan.model_warnings()  # the endpoints are asked now, since they cannot be inside the transaction
    plan.reach_baseline(by)
    return _fork(source, chosen, plan, by, as_of)


@transaction.atomic
def _fork(source: Run, chosen: list[Candidate], plan: runs.RunPlan, by: User | None, as_of: int | None) -> Run:
    run = runs.start(
        replace(plan, seeds=[candidate.program for candidate in chosen]), by, reached=True, forks=source, as_of=as_of
    )
    what = str(chosen[0]) if as_of is None else f"the pool as of generation {as_of}"
    run.source, run.origin = source, f"{what} of {source} ({source.name})"
    carried = _adopt_cases(run, source) and not run.bench.answerer
    copies = dict(zip([c.pk for c in chosen], run.candidates.order_by("pk"), strict=True))
    for candidate in chosen:
        copy = copies[candidate.pk]
        copy.parent = copies.get(candidate.parent_id or 0)
        if carried and candidate.evaluation and candidate.scored and candidate.evaluation.bench_id == run.bench_id:
            copy.evaluation = _copy(candidate.evaluation, run.account)
        copy.save()
    run.save()
    why = "Your endpoint may have changed" if run.bench.answerer else "The data, cases, models or scoring differ"
    scores = "Its scores carry over." if carried else f"{why}, so it is scored afresh."
    timeline.note(run, f"Forked from {run.origin}. {scores}", kind="steering", by=by)
    return run


def _adopt_cases(run: Run, source: Run) -> bool:
    """Give the fork its source's search cases if it would draw the same, and return whether it does."""
    ours, theirs = run.settings, source.settings
    if source.cases is None or (ours.paper, ours.seed, ours.static) != (theirs.paper, theirs.seed, theirs.static):
        return False
    if run.test_bench != source.test_bench:
        return False
    test = cases.draw(run.bench.dataset, ours).test
    run.cases, run.bench = replace(Cases.from_json(source.cases), test=test).to_json(), source.bench
    return True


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
