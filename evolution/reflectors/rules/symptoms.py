"""Facts about a parent's failures, counted from their traces."""

import re
from statistics import fmean

from benchmarks.causes import Cause
from evolution.reflectors.brief import Brief, Example

_ASKS_FOR_TIME = re.compile(r"^when\b|\b(what|which) (year|month|day|date)\b|how long ago", re.IGNORECASE)
_ASKS_FOR_LATEST = re.compile(
    r"\b(now|current|currently|latest|last|still|these days|recent|recently)\b", re.IGNORECASE
)
_UNSPACED_PAIR = re.compile("(?=([\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{2}))")


class Symptoms:
    def __init__(self, brief: Brief) -> None:
        cases = list({example.question: example for example in (*brief.examples, *brief.static_examples)}.values())
        failures = [example for example in cases if example.cause]
        self.failures = len(failures)
        self.unfound = [e for e in failures if e.cause in (Cause.NOT_RETRIEVED, Cause.NOT_STORED) or _absent(e)]
        self.cut = [e for e in failures if e.cause == Cause.CUT or (e.cut_chars and not e.evidence)]
        self.misread = [e for e in failures if e.cause == Cause.WRONG_ANSWER or not e.evidence]
        self.shares_words = [e for e in self.unfound if any(_words(e.question) & _words(x.text) for x in e.evidence)]
        self.wordy = [e for e in failures if len(e.answer.split()) > 2 * len(e.expected.split()) + 2]
        self.may_shorten = not (brief.system_prompt or brief.judged)  # a user's prompt sets the style
        self.dated = bool(brief.write and brief.write.time)
        self.timeless = [e for e in failures if _ASKS_FOR_TIME.search(e.question)]
        self.about_now = [e for e in failures if _ASKS_FOR_LATEST.search(e.question)]
        self.stale = [e for e in self.about_now if e in self.misread]
        self.small_agent = brief.small_agent
        self.has_lines = bool(brief.write and brief.write.text.count("\n") >= 2)
        self.context_chars = round(fmean(len(example.context) for example in cases)) if cases else 0
        self.room = min(brief.context_chars, 3_000)
        self.same_context = len(cases) > 2 and len({example.context for example in cases}) <= len(cases) / 2

    def of(self, examples: list[Example]) -> str:
        return f"{len(examples)} of {self.failures} failures"


def _absent(example: Example) -> bool:
    """Say whether the context lacks the evidence. If the case names none, look for the expected answer's words."""
    if example.evidence:
        return example.cause == Cause.UNKNOWN and not all(evidence.retrieved for evidence in example.evidence)
    return bool(_words(example.expected)) and not _words(example.expected) & _words(example.context)


def _words(text: str) -> set[str]:
    """Return the long words, and each pair of characters in a script without spaces."""
    return {*re.findall(r"\w{5,}", text.lower()), *_UNSPACED_PAIR.findall(text)}
