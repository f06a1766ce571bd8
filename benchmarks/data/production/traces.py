"""Removes what was made from forgotten text: traces, drafts, stored replies and cached vectors."""

from typing import Any

from django.db import transaction

from benchmarks.data.production.doomed import Doomed
from benchmarks.data.staging import delete_rows
from benchmarks.models import Bench, CaseResult, Dataset, Drafting, Evaluation, Inspection, Rehearsal, Step
from benchmarks.records import RECALL
from benchmarks.traces import Trace
from mstar_runtime.local import vector_cache
from providers.models import StoredReply
from workers.models import Job, Lane

REMOVED = {"reason": "Its trace was removed, because something of its scope was forgotten."}
_NO_WORDS: dict[str, Any] = {"log_words": {}, "write_errors": [], "write_logs": [], "sample_write": None, "stores": []}


def doomed_drafts(drafting: Drafting, doomed: Doomed) -> set[int]:
    """By their index."""
    episodes = {(each.scope.name, each.key) for each in doomed.episodes}
    scopes = {each.name for each in doomed.emptied}

    def goes(draft: dict[str, Any]) -> bool:
        cited = {(draft["scope"], each["span"][0]) for each in (draft, *draft.get("more", ())) if "span" in each}
        recalled = draft.get("extra", {}).get(RECALL) in doomed.recalls
        return recalled or draft["scope"] in scopes or not cited.isdisjoint(episodes)

    return {index for index, draft in enumerate(drafting.drafts) if "closed" not in draft and goes(draft)}


def remove_drafts(dataset: Dataset, doomed: Doomed) -> int:
    """A drafting that is under way on such a version ends with the drafts that it has."""
    count = 0
    for drafting in Drafting.objects.filter(dataset__in=dataset.versions).select_related("account"):
        with transaction.atomic():
            Lane.lock(drafting.account.lane_id)
            drafting.refresh_from_db()
            gone = doomed_drafts(drafting, doomed)
            drafting.drafts = [{"closed": "forgotten"} if i in gone else d for i, d in enumerate(drafting.drafts)]
            if drafting.dataset in doomed.versions:
                Job.objects.filter(lane=drafting.account.lane_id).delete()
                drafting.episodes = drafting.episodes[: drafting.done]
            drafting.save(update_fields=["drafts", "episodes"])
        count += len(gone)
    return count


def remove_looks(doomed: Doomed) -> None:
    looks = Inspection.objects.filter(scope__in=doomed.scopes)
    Lane.objects.filter(account__in=list(looks.values_list("account", flat=True))).delete()


def remove_traces(doomed: Doomed) -> None:
    """Any recall of a scope may show any of its episodes, in a model's own words too. Overall scores stay."""
    CaseResult.objects.filter(case__scope__in=doomed.scopes).update(trace=REMOVED, answer="")
    gone = doomed.case_ids
    for step in Step.objects.filter(scope__in=doomed.scopes):
        step.cases = [case for case in step.cases if case not in gone]
        step.summary = step.summary and step.summary | _NO_WORDS
        step.save(update_fields=["cases", "summary"])
    for evaluation in Evaluation.objects.filter(steps__scope__in=doomed.scopes).distinct():
        values, lost = ([row for row in rows if row[0] not in gone] for rows in (evaluation.values, evaluation.lost))
        Evaluation.objects.filter(pk=evaluation.pk).update(values=values, lost=lost)
    benches = Bench.objects.filter(dataset__in=doomed.versions)
    Rehearsal.objects.filter(bench__in=benches).delete()
    doomed.quotes.remove_from(Evaluation.objects.filter(bench__in=benches).exclude(error=""), "error")
    doomed.quotes.remove_from(Lane.objects.filter(team=doomed.versions[0].team_id).exclude(reason=""), "reason")
    if benches.exists():
        vector_cache.clear()


def remove_replies(doomed: Doomed) -> None:
    """A summary may hold the text in other words, so only the replies that cannot have seen it stay."""
    ids, safe = [each.pk for each in doomed.versions], set[str]()
    results = CaseResult.objects.filter(evaluation__bench__dataset__in=ids)
    for trace in results.exclude(case__scope__in=doomed.scopes).values_list("trace", flat=True).iterator():
        safe.update(Trace.from_json(trace).all_calls)
    replies = StoredReply.objects.filter(team=doomed.versions[0].team_id)
    gone = [
        reply.pk
        for reply in replies.filter(dataset_id__in=ids).iterator()
        if reply.key not in safe and (reply.stage != "extract" or _is_of_forgotten(reply, doomed))
    ]
    delete_rows(StoredReply, gone)


def _is_of_forgotten(extraction: StoredReply, doomed: Doomed) -> bool:
    """An episode may be too short to count as quoted."""
    prompt = "\n".join(str(message["content"]) for message in extraction.messages)
    return doomed.quotes.are_in(prompt) or any(f"\n{text}\n" in prompt for text in doomed.quotes.too_short)
