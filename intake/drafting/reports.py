"""Describes a drafting and its drafts for the command and the API."""

from collections import Counter
from typing import Any

from benchmarks.models import Drafting
from intake.drafting.drafts import Draft
from intake.drafting.planning import kinds_in
from intake.drafting.reviewing import waiting


def drafting_report(drafting: Drafting) -> dict[str, Any]:
    account, by_kind = drafting.account, Counter(draft.kind for draft in waiting(drafting).values())
    paused = account.lane.paused and not drafting.finished
    return {
        "drafting": drafting.pk,
        "dataset": str(drafting.dataset),
        "model": drafting.model and str(drafting.model),
        "status": "finished" if drafting.finished else "paused" if paused else "running",
        "error": account.lane.reason if paused else None,
        "drafted": len(drafting.drafts),
        "waiting": by_kind.total(),
        "kinds": dict.fromkeys(kinds_in(drafting.episodes), 0) | by_kind,
        "dropped": drafting.dropped,
        "calls": {"sent": account.calls, "cached": account.replays},
        "cost": None if account.unpriced_calls else round(account.spent, 6),
    }


def draft_report(number: int, draft: Draft) -> dict[str, Any]:
    case = draft.case
    return {
        "number": number,
        "kind": draft.kind,
        "scope": case.scope,
        "earlier": [{"role": message.role, "content": message.content} for message in case.messages[:-1]],
        "question": case.question,
        "answer": case.answer or None,
        "wrong_answer": case.wrong_answer or None,
        "comment": case.comment or None,
        "quotes": [{"episode": quote.span.episode, "text": quote.text} for quote in draft.quotes],
        "time": case.time and case.time.isoformat(),
        "edited_by": draft.edited_by or None,
    }
