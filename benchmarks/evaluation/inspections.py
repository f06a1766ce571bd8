"""Shows what a program's memory holds for one scope, or how it answers a question.

The memory is rebuilt from stored replies, so only a new question is paid for.
"""

from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from benchmarks.data.staging import batched
from benchmarks.evaluation.benches import OpenScope, open_scope
from benchmarks.models import Bench, Evaluation, Inspection, Scope, StoredRow
from formats.records import CaseRecord
from mstar_runtime.chat import Message
from mstar_runtime.contract import Store
from mstar_runtime.errors import ProgramError, RequestFault
from mstar_runtime.memory import Memory
from mstar_runtime.text import clean, shorten
from providers.billing.ledger import Charge, open_account
from teams.errors import Refused
from workers import jobs
from workers.lease import Lease

QUESTION_CHARS = 20_000


def scopes_of(evaluation: Evaluation) -> QuerySet[Scope]:
    """Return the scopes that may be inspected. What a memory makes of a sealed one would leak into patches."""
    if evaluation.program.kind:  # an outside memory does not show what it holds
        return Scope.objects.none()
    open_scopes = evaluation.bench.dataset.open_cases.values("scope")
    return Scope.objects.filter(pk__in=evaluation.steps.values("scope")).filter(pk__in=open_scopes).order_by("name")


def earlier(evaluation: Evaluation, scope: Scope) -> QuerySet[Inspection]:
    same = Inspection.objects.filter(program=evaluation.program_id, bench=evaluation.bench_id, scope=scope)
    return same.select_related("account__lane").order_by("-pk")


@transaction.atomic
def begin(evaluation: Evaluation, scope: Scope, question: str = "") -> Inspection:
    """Queue an inspection. With no question it lists the memory's stores, and an earlier listing is reused."""
    if len(question := clean(question).strip()) > QUESTION_CHARS:
        raise Refused(f"A question may have {QUESTION_CHARS:,} characters.")
    if not question and (known := earlier(evaluation, scope).filter(question="").first()):
        jobs.resume(known.account.lane)
        return known
    payer = evaluation.account.parent or evaluation.account
    account = open_account(
        evaluation.team, "Inspection", dataset_id=evaluation.bench.dataset_id, urgent=True, parent=payer
    )
    about = {"program": evaluation.program, "bench": evaluation.bench, "scope": scope, "question": question}
    inspection = Inspection.objects.create(team=evaluation.team, account=account, **about)
    jobs.request(account.lane, perform, inspection.pk)
    return inspection


def perform(inspection_id: int, lease: Lease) -> None:
    inspection = Inspection.objects.filter(pk=inspection_id, result__isnull=True).first()
    if inspection is None:
        return
    stores: list[Store] = []
    charge = Charge(inspection.account, lease, inspection.program_id)
    try:
        with open_scope(inspection.program.source, inspection.bench, inspection.scope, charge) as scope:
            memory = _filled(scope, inspection.bench.attempts)
            if inspection.question:
                result = ask(memory, inspection.question)
            else:
                stores = memory.snapshot()
                result = {"stores": [asdict(store) | {"rows": len(store.rows)} for store in stores]}
    except ProgramError as error:
        result = {"error": str(error)}
    rows = (
        StoredRow(inspection=inspection, store=i, cells=row, text=" ".join(row))
        for i, store in enumerate(stores)
        for row in store.rows
    )
    with lease.saving():
        Inspection.objects.filter(pk=inspection_id).update(result=result)
        for batch in batched(rows, 2_000):
            StoredRow.objects.bulk_create(batch)


def stores_now(source: str, bench: Bench, scope: Scope, charge: Charge) -> list[Store]:
    """Build the memory and return its stores, in this thread and with no job."""
    with open_scope(source, bench, scope, charge) as opened:
        return _filled(opened, bench.attempts).snapshot()


def recall_now(source: str, bench: Bench, scope: Scope, asked: CaseRecord | str, charge: Charge) -> str:
    """Return the context that the agent would be shown, or why there is none, and the program's log."""
    case = CaseRecord(scope.name, "", (Message("user", asked),)) if isinstance(asked, str) else asked
    with open_scope(source, bench, scope, charge) as opened:
        batches = opened.stream.recalls([case], (), opened.practice, bench.attempts)
        [recall] = [recall for batch in batches for _, recall in batch]
    logs = (f"Log: {line}" for line in recall.outcome.logs)
    return "\n".join([recall.outcome.fault or recall.outcome.error or recall.context or "(nothing)", *logs])


def ask(memory: Memory, question: str) -> dict[str, Any]:
    [recall] = memory.recall([question])
    outcome = recall.outcome
    result = {
        "query": recall.query,
        "context": recall.context,
        "cut": shorten(outcome.text[len(recall.context) :], 4_000),
        "logs": outcome.logs,
    }
    if problem := outcome.fault or outcome.error:
        return result | {"error": problem}
    try:
        return result | {"answer": memory.answer((Message("user", question),), recall).text.strip()}
    except RequestFault as fault:
        return result | {"error": str(fault)}


def _filled(scope: OpenScope, attempts: int) -> Memory:
    scope.stream.run([], practice=scope.practice, attempts=attempts)
    scope.stream.write_until(None)
    scope.stream.memory.consolidate()
    return scope.stream.memory
