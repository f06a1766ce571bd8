"""Checks a draft before a person sees it. A check that fails raises Dropped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from benchmarks.scorers.declining import is_unanswerable
from benchmarks.scorers.matching import split_words
from formats.records import CaseRecord
from intake.drafting.drafts import Draft
from intake.drafting.kinds import KINDS, Dropped, Reason
from intake.drafting.passages import History
from intake.drafting.writing import STAGE, ask, listed, prompt, tagged, today, untagged
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Field
from mstar_runtime.door import Door

_ANSWERED = {
    "supported": Reason.UNSUPPORTED,
    "current": Reason.CONTRADICTED,
    "clear": Reason.UNCLEAR,
    "fits": Reason.WRONG_KIND,
    "needs_memory": Reason.NO_MEMORY,
}
_UNANSWERED = {"absent": Reason.ANSWERABLE, "clear": Reason.UNCLEAR}


class Asked:
    """The questions that a dataset has, or has drafts of."""

    def __init__(self, cases: Iterable[CaseRecord]) -> None:
        self._by_scope = defaultdict[str, list[CaseRecord]](list)
        for case in cases:
            self.add(case)

    def add(self, case: CaseRecord) -> None:
        self._by_scope[case.scope].append(case)

    def in_scope(self, scope: str) -> list[CaseRecord]:
        return self._by_scope.get(scope, [])

    def repeated_by(self, case: CaseRecord) -> bool:
        """Say whether the case repeats one: in the same words, or with the same answer and no other evidence."""
        question, answer = split_words(case.question), split_words(case.answer)
        return any(
            split_words(other.question) == question or (_within(case, other) and split_words(other.answer) == answer)
            for other in self.in_scope(case.scope)
        )


def _within(case: CaseRecord, other: CaseRecord) -> bool:
    return bool(case.evidence) and all(
        any(a.episode == b.episode and a.start < b.end and b.start < a.end for b in other.evidence)
        for a in case.evidence
    )


def check(door: Door, draft: Draft, history: History) -> None:
    """Have the model check a draft. It also marks the guess, so no check depends on the dataset's scorer."""
    case = draft.case
    blanks = {"question": untagged(case.question), "today": today(history)}
    if is_unanswerable(case):
        passages = listed(history.about(case.question))
        _consult(door, prompt("check_absent").substitute(blanks, passages=passages), _UNANSWERED)
        return
    quotes = [
        tagged("replaced" if each.replaced else "quote", history.episodes[each.span.episode], each.text)
        for each in draft.quotes
    ]
    text = prompt("check").substitute(
        blanks,
        kind=draft.kind,
        meaning=KINDS[draft.kind].meaning,
        answer=untagged(case.answer),
        quotes="\n\n".join(quotes),
        passages=listed(history.about(" ".join([case.question, *(quote.text for quote in draft.quotes)]))),
        guess=untagged(_guess(door, case, history)),
    )
    _consult(door, text, _ANSWERED)


def _consult(door: Door, text: str, tests: Mapping[str, Reason]) -> None:
    fields = (Field("reason", {"type": "string"}), *(Field(name, {"type": "boolean"}) for name in tests))
    verdict = ask(door, text, "Check", fields)
    for name, reason in tests.items():
        if not verdict.get(name):
            raise Dropped(reason if name in verdict else Reason.NO_REPLY)


def _guess(door: Door, case: CaseRecord, history: History) -> str:
    """Return the model's best guess at the answer, made with no memory."""
    rules = prompt("no_memory").substitute(today=today(history)).strip()
    return door.ask(Request((Message("system", rules), *case.messages), STAGE)).text.strip()
