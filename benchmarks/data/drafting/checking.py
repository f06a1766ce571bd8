"""What a draft must pass before a person sees it. Each check raises Dropped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from benchmarks.data.drafting.drafts import Draft
from benchmarks.data.drafting.kinds import Dropped, Reason
from benchmarks.data.drafting.passages import History
from benchmarks.data.drafting.writing import STAGE, ask, listed, prompt, tagged
from benchmarks.records import CaseRecord
from benchmarks.scorers.declining import declines, is_unanswerable
from benchmarks.scorers.judged import Judge
from benchmarks.scorers.matching import split_words
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Field
from mstar_runtime.door import Door

_ANSWERED = {"supported": Reason.UNSUPPORTED, "current": Reason.CONTRADICTED, "clear": Reason.UNCLEAR}
_UNANSWERED = {"absent": Reason.ANSWERABLE, "clear": Reason.UNCLEAR}


class Asked:
    """The questions that a dataset has, or has drafts of."""

    def __init__(self, cases: Iterable[CaseRecord]) -> None:
        self._by_scope = defaultdict[str, list[CaseRecord]](list)
        for case in cases:
            self.add(case)

    def add(self, case: CaseRecord) -> None:
        self._by_scope[case.scope].append(case)

    def repeated_by(self, case: CaseRecord) -> bool:
        """In the same words, or in others for the same answer from the same evidence."""
        question, answer = split_words(case.question), split_words(case.answer)
        return any(
            split_words(other.question) == question
            or (_within(case, other) and _within(other, case) and split_words(other.answer) == answer)
            for other in self._by_scope.get(case.scope, ())
        )


def _within(case: CaseRecord, other: CaseRecord) -> bool:
    return bool(case.evidence) and all(
        any(a.episode == b.episode and a.start < b.end and b.start < a.end for b in other.evidence)
        for a in case.evidence
    )


def check(door: Door, draft: Draft, history: History) -> None:
    """An agent with no memory rightly declines a question that has no answer, so that is no reason to drop one."""
    case = draft.case
    if is_unanswerable(case):
        passages = listed(history.about(case.question))
        _consult(door, prompt("check_absent").substitute(question=case.question, passages=passages), _UNANSWERED)
        return
    passages = listed(history.about(" ".join([case.question, *(quote.text for quote in draft.quotes)])))
    quotes = "\n\n".join(tagged("quote", history.episodes[each.span.episode], each.text) for each in draft.quotes)
    text = prompt("check").substitute(question=case.question, answer=case.answer, quotes=quotes, passages=passages)
    _consult(door, text, _ANSWERED)
    if _answered_with_no_memory(door, case):
        raise Dropped(Reason.NO_MEMORY)


def _consult(door: Door, text: str, tests: Mapping[str, Reason]) -> None:
    fields = (Field("reason", {"type": "string"}), *(Field(name, {"type": "boolean"}) for name in tests))
    verdict = ask(door, text, "Check", fields)
    for name, reason in tests.items():
        if not verdict.get(name):
            raise Dropped(reason if name in verdict else Reason.NO_REPLY)


def _answered_with_no_memory(door: Door, case: CaseRecord) -> bool:
    """A judge decides, since a right answer in a whole sentence shares few of its words with a short one."""
    answer = door.ask(Request((Message("system", prompt("no_memory").template.strip()), *case.messages), STAGE)).text
    return not declines(answer) and bool(Judge().score(case, answer.strip(), door).value)
