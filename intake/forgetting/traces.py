"""Removes what was made from forgotten text: traces, stored replies, cached vectors and waiting uploads."""

from typing import Any

from django.apps import apps

from benchmarks.data.staging import delete_rows
from benchmarks.models import CaseResult, Dataset, Evaluation, Inspection, Rehearsal, Step, Upload, UploadedFile
from benchmarks.traces import Trace
from intake.forgetting.affected import Affected
from intake.forgetting.rules import REMOVED, Quotes, Rule
from mstar_runtime.local import vector_cache
from providers.billing.ledger import delete_accounts
from providers.models import Account, Notice, StoredReply
from workers.models import Lane

NO_TRACE = {"reason": "Its trace was removed, because something of its scope was forgotten."}
_FIGURES = ("write", "read", "recall", "own_seconds", "evidence", "outside", "limits")  # of a step's summary


def rules(affected: Affected) -> list[Rule]:
    """List what to clear. Any recall of a scope may show any of its episodes, so all its traces go. Scores stay."""
    team, versions, scopes = affected.team, affected.versions, affected.scopes
    evaluations = Evaluation.objects.filter(bench__dataset__in=versions)
    api_answers = apps.get_model("mstar_site", "Submission").objects  # by name, since the site is above this package
    return [
        Rule(CaseResult.objects.filter(case__scope__in=scopes), blank={"trace": NO_TRACE, "answer": ""}),
        Rule(evaluations.exclude(status=Evaluation.Status.STOPPED), blank={"error": REMOVED}),
        Rule(Rehearsal.objects.filter(bench__dataset__in=versions), delete=True),
        Rule(Dataset.with_hidden.filter(pk__in=versions), blank={"warnings": []}),
        Rule(Lane.objects.filter(account__dataset_id__in=versions, pause_kind="failure"), blank={"reason": REMOVED}),
        Rule(Lane.objects.filter(team=team), unquote=("reason",)),
        Rule(Notice.objects.filter(team=team).exclude(result=""), delete=True),
        Rule(Notice.objects.filter(team=team), unquote=("body",)),
        Rule(api_answers.filter(team_id=team.pk), blank={"body": None}),
    ]


def delete_inspections(affected: Affected) -> None:
    accounts = Inspection.objects.filter(scope__in=affected.scopes).values_list("account", flat=True)
    delete_accounts(Account.objects.filter(pk__in=accounts))


def discard_uploads(affected: Affected) -> list[str]:
    """Discard the uploads that wait, since a file cannot lose part of its text. Return a note for each."""
    uploads = Upload.objects.filter(team=affected.team, progress=None)
    delete_rows(UploadedFile, list(UploadedFile.objects.filter(upload__in=uploads).values_list("pk", flat=True)))
    waiting = list(uploads.filter(dataset=None))
    Lane.objects.filter(pk__in=[each.lane_id for each in waiting]).delete()
    return [f"The upload {each} was discarded, since it may have held the text. Upload it again." for each in waiting]


def remove_traces(affected: Affected) -> None:
    _remove_replies(affected)
    quotes, gone = affected.quotes, affected.case_ids
    for rule in rules(affected):
        rule.apply(quotes)
    for step in Step.objects.filter(scope__in=affected.scopes):
        step.cases = [case for case in step.cases if case not in gone]
        step.summary = step.summary and {name: _figure(name, value) for name, value in step.summary.items()}
        step.save(update_fields=["cases", "summary"])
    for evaluation in Evaluation.objects.filter(steps__scope__in=affected.scopes).distinct():
        values, lost = ([row for row in rows if row[0] not in gone] for rows in (evaluation.values, evaluation.lost))
        Evaluation.objects.filter(pk=evaluation.pk).update(values=values, lost=lost)
    if Account.objects.filter(dataset_id__in=affected.versions).exists():
        vector_cache.clear()


def _figure(name: str, value: Any) -> Any:
    """Keep a number or a group of them, and empty anything else."""
    return value if name in _FIGURES or isinstance(value, int | float) else type(value)()


def _remove_replies(affected: Affected) -> None:
    """Keep only the replies that cannot have seen it: other scopes' traced calls, and other episodes' extractions."""
    safe, quotes = set[str](), Quotes(affected.texts, fewest_chars=1)
    results = CaseResult.objects.filter(evaluation__bench__dataset__in=affected.versions)
    for trace in results.exclude(case__scope__in=affected.scopes).values_list("trace", flat=True).iterator():
        safe.update(Trace.from_json(trace).all_calls)
    versions = {*affected.versions, *(each.dataset_id for each in affected.drafts)}
    gone = [
        reply.pk
        for reply in StoredReply.objects.filter(team=affected.team, dataset_id__in=versions).iterator()
        if reply.key not in safe and (reply.stage != "extract" or quotes.are_in(reply.messages))
    ]
    delete_rows(StoredReply, gone)
