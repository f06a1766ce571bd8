"""An evaluation's life: begun, performed step by step, and concluded."""

import random
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from baselines.references import unmet_need
from benchmarks.data import exposure
from benchmarks.evaluation import blocks, faults, summary
from benchmarks.evaluation.benches import for_each_scope, open_scope, records_of
from benchmarks.evaluation.results import Result, Tracer
from benchmarks.models import Bench, CaseResult, Evaluation, Scope, Step
from benchmarks.statistics import score_of
from formats.records import CaseRecord
from mstar_runtime.errors import ProgramError
from programs.models import Program
from providers.billing.ledger import Charge
from providers.models import Account
from workers import jobs
from workers.lease import Lease

Status = Evaluation.Status
_STEPS = Step.objects.select_related("evaluation__bench__dataset", "evaluation__account", "scope")


@transaction.atomic
def begin(
    program: Program,
    bench: Bench,
    cases: Sequence[int],
    account: Account,
    purpose: str,
    *,
    raced: bool = False,
    instructed_by: Program | None = None,
) -> Evaluation:
    """Create an evaluation and queue its steps. A raced one is held after each block, until `release` is called."""
    known = {pk: (scope, sealed) for pk, scope, sealed in bench.dataset.cases.values_list("pk", "scope", "sealed")}
    planned = blocks.plan([(case, known[case][0]) for case in cases], raced=raced)
    sealed = {case for case in cases if known[case][1]}
    evaluation = Evaluation.objects.create(
        team_id=bench.team_id,
        program=program,
        instructed_by=instructed_by,
        bench=bench,
        account=account,
        purpose=purpose,
        sealed=bool(sealed),
        seen=len(set(cases) - (sealed - exposure.seen(bench.dataset))) if sealed else 0,
        cases=len(cases),
        released=0,
    )
    if need := unmet_need(program, builtin_reader=bench.agent.builtin):
        _end(evaluation, Status.NOT_MEASURED, need)
        return evaluation
    Step.objects.bulk_create(
        Step(evaluation=evaluation, scope_id=p.scope, block=p.block, cases=p.cases) for p in planned
    )
    release(evaluation)
    return evaluation


def release(evaluation: Evaluation, *, everything: bool = False) -> None:
    """Let the next block run, or all that remain."""
    evaluation.released = evaluation.cases if everything else evaluation.released + 1
    evaluation.status = Status.RUNNING
    evaluation.save(update_fields=["released", "status"])
    steps = evaluation.steps.filter(summary__isnull=True, block__lt=evaluation.released).order_by("pk")
    jobs.request_each(evaluation.account.lane, perform_step, list(steps.values_list("pk", flat=True)))
    _update_progress(evaluation)


def stop(evaluation: Evaluation, reason: str = "") -> None:
    if evaluation.under_way:
        _end(evaluation, Status.STOPPED, reason)


def give_up(evaluation: Evaluation, reason: str) -> None:
    """End the evaluation as not measured, after an outage that no one will wait out."""
    if evaluation.under_way:
        _end(evaluation, Status.NOT_MEASURED, reason)


def perform_step(step_id: int, lease: Lease) -> None:
    step = _STEPS.filter(pk=step_id).first()
    if step is None or step.summary is not None or step.evaluation.status != Status.RUNNING:
        return
    try:
        results, step.summary = _run(step, lease)
    except ProgramError as error:
        with lease.saving():
            if evaluation := _running(step):
                _end(evaluation, Status.INVALID, str(error), spare=step_id)
        return
    with lease.saving():
        if evaluation := _running(step):
            _save(step, results)
            _update_progress(evaluation)


def retry(evaluation: Evaluation) -> None:
    """Perform again each step that lost a case or an episode. The evaluation keeps its status meanwhile."""
    lost = evaluation.scores.lost.keys()
    for step in evaluation.steps.filter(summary__isnull=False).order_by("pk"):
        if lost & set(step.cases) or (step.summary or {}).get("lost_episodes"):
            jobs.ensure(evaluation.account.lane, retry_step, step.pk)


def any_retrying(evaluations: QuerySet[Evaluation]) -> bool:
    return jobs.asked_for(retry_step, evaluations.values("steps"))


def call_off_retries(evaluations: QuerySet[Evaluation]) -> None:
    jobs.cancel(retry_step, evaluations.values("steps"))


def retrying(evaluation: Evaluation) -> bool:
    return jobs.asked_for(retry_step, evaluation.steps.values("pk"))


def retry_step(step_id: int, lease: Lease) -> None:
    if (step := _STEPS.filter(pk=step_id).first()) is None:
        return
    before = step.summary or {}
    try:
        results, step.summary = _run(step, lease)
    except ProgramError as error:
        with lease.saving():
            Evaluation.objects.filter(pk=step.evaluation_id).update(error=f"The program failed on the retry: {error}")
        return
    with lease.saving():
        evaluation = Evaluation.objects.select_for_update().get(pk=step.evaluation_id)
        step.summary["retried"] = True
        lost, fuller = evaluation.scores.lost, step.summary["lost_episodes"] < before.get("lost_episodes", 0)
        # A measured case gets no second chance, unless the memory that answered it has changed.
        _save(step, [each for each in results if int(each.case.id) in lost or (fuller and each.score is not None)])
        if not evaluation.steps.filter(summary__isnull=True).exists():
            _update_progress(evaluation)
        elif not evaluation.under_way:
            _tally(evaluation)
            mended = evaluation.status == Status.NOT_MEASURED and faults.has_score(evaluation.measured, evaluation.done)
            reason = f"It ended after {evaluation.done} of {evaluation.cases} cases." if mended else evaluation.error
            _end(evaluation, Status.STOPPED if mended else Status(evaluation.status), reason)


def _running(step: Step) -> Evaluation | None:
    return Evaluation.objects.select_for_update().filter(pk=step.evaluation_id, status=Status.RUNNING).first()


def _run(step: Step, lease: Lease) -> tuple[list[Result], summary.Summary]:
    evaluation, bench = step.evaluation, step.evaluation.bench
    before = evaluation.steps.filter(scope=step.scope, pk__lt=step.pk).order_by("pk").values_list("cases", flat=True)
    cases, earlier = records_of(step.cases), records_of([case for ids in before for case in ids])
    charge = Charge(evaluation.account, lease, evaluation.program_id, earlier_tests=_earlier_tests(evaluation))
    return _measure(evaluation.program, bench, step.scope, cases, earlier, charge, evaluation.instructed_by)


def _earlier_tests(evaluation: Evaluation) -> int:
    """Count the scores that a run's earlier final tests had given when the one with this evaluation began."""
    tests = evaluation.account.evaluations.filter(purpose="test")
    if not evaluation.sealed or (own := tests.filter(pk__lte=evaluation.pk).order_by("pk").last()) is None:
        return 0
    return tests.filter(status=Status.SCORED, finished_at__lt=own.created_at).count()


def measure_now(source: str, bench: Bench, cases: Sequence[int], charge: Charge) -> dict[int, Result]:
    """Score a few cases while the caller waits. Nothing is stored but the replies."""
    parts = for_each_scope(cases, lambda scope, records: _measure(source, bench, scope, records, (), charge)[0])
    return {int(result.case.id): result for part in parts for result in part}


def _measure(
    source: str | Program,
    bench: Bench,
    row: Scope,
    cases: Sequence[CaseRecord],
    earlier: Sequence[CaseRecord],
    charge: Charge,
    instructed_by: Program | None = None,
) -> tuple[list[Result], summary.Summary]:
    with open_scope(source, bench, row, charge, instructed_by) as scope:
        stream = scope.stream
        answers = stream.run(cases, earlier=earlier, practice=scope.practice, attempts=bench.attempts)
        stores = faults.snapshot_of(stream.memory)
    tracer = Tracer(scope.episodes, stream.written, stream.memory.consolidations, stores, scope.replies)
    results = tracer.results(answers)
    found = summary.summarise(stream, results, stores or (), scope.replies)
    return results, summary.with_outside(found, scope.outside) if scope.outside else found


def _save(step: Step, results: Sequence[Result]) -> None:
    step.save(update_fields=["summary"])
    rows = (
        CaseResult(
            evaluation_id=step.evaluation_id,
            case_id=int(result.case.id),
            score=result.score,
            cause=result.cause or "",
            answer=result.answer,
            trace=result.trace.to_json(),
        )
        for result in results
    )
    CaseResult.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["evaluation", "case"],
        update_fields=["score", "cause", "answer", "trace"],
    )


def _update_progress(evaluation: Evaluation) -> None:
    remaining = evaluation.steps.filter(summary__isnull=True)
    if remaining.filter(block__lt=evaluation.released).exists():
        evaluation.done = evaluation.results.count()
        evaluation.save(update_fields=["done"])
        return
    _tally(evaluation)
    if remaining.exists():
        evaluation.status = Status.HELD
        evaluation.save()
    elif faults.has_score(evaluation.measured, evaluation.cases):
        _end(evaluation, Status.SCORED)
    else:
        first = evaluation.results.filter(score=None).order_by("case").first()
        cause = first.trace.get("reason", "") if first else ""
        reason = f"Only {evaluation.measured} of {evaluation.cases} cases were measured. {cause}"
        _end(evaluation, Status.NOT_MEASURED, reason)


def _tally(evaluation: Evaluation) -> None:
    rows = list(evaluation.results.order_by("case").values_list("case", "case__scope", "score"))
    evaluation.values = [list(row) for row in rows if row[2] is not None]
    lost = evaluation.results.filter(score=None).order_by("case").values_list("case", "case__scope", "trace__loss")
    evaluation.lost = [[case, scope, kind or faults.Loss.UNKNOWN] for case, scope, kind in lost]
    evaluation.done, evaluation.measured = len(rows), len(evaluation.values)


def _end(evaluation: Evaluation, status: Status, error: str = "", spare: int = 0) -> None:
    """Save the final status and score, and cancel the other steps. The `spare` step's job lives to wake the run."""
    unfinished = evaluation.steps.filter(summary__isnull=True).exclude(pk=spare)
    jobs.cancel(perform_step, unfinished.values("pk"))
    _tally(evaluation)
    evaluation.score = evaluation.low = evaluation.high = None
    if evaluation.values and status in (Status.SCORED, Status.STOPPED):
        interval = score_of(evaluation.marks, random.Random(0))
        evaluation.score, evaluation.low, evaluation.high = interval.mean, interval.low, interval.high
    done = evaluation.steps.filter(summary__isnull=False).order_by("pk")
    evaluation.summary = summary.combine(list(filter(None, done.values_list("summary", flat=True))))
    evaluation.status, evaluation.error, evaluation.finished_at = status, error, timezone.now()
    evaluation.save()
