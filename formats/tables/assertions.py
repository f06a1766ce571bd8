"""Reads promptfoo's assertions, such as `icontains:Ghent`, as a case's answers or its rubric."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from formats.records import Criterion

_ASSERTION = re.compile(r"(?P<kind>[a-z][a-z0-9-]*)(?:\([\d.]+\))?(?::(?P<value>.*))?", re.DOTALL)
_ONE = ("equals", "contains", "icontains", "starts-with", "similar", "factuality", "model-graded-factuality")
_ANY = ("contains-any", "icontains-any")
_ALL = ("contains-all", "icontains-all")
_JUDGED = ("llm-rubric", "grade", "g-eval", "model-graded-closedqa")
# These test a reply's form, cost or code, or measure it in a way that no scorer does.
_OTHERS = (
    "regex javascript python ruby fn eval file package webhook cost latency levenshtein perplexity perplexity-score "
    "bleu gleu meteor rouge-n rouge-l rouge-s classifier moderation guardrails pi answer-relevance context-recall "
    "context-relevance context-faithfulness conversation-relevance search-rubric finish-reason word-count select-best "
    "max-score tool-call-f1 trace-span-count trace-span-duration trace-error-spans trajectory skill-used is-json "
    "is-html is-sql is-xml is-refusal is-valid-function-call is-valid-openai-function-call is-valid-openai-tools-call "
    "contains-json contains-html contains-sql contains-xml"
)
_KINDS = {*_ONE, *_ANY, *_ALL, *_JUDGED, *_OTHERS.split()}
_UNMISTAKABLE = re.compile(r"(not-)?(icontains|i?contains-(any|all)|llm-rubric):|not-contains:")


@dataclass(frozen=True)
class _Assertion:
    kind: str
    values: list[str]

    def criterion(self) -> Criterion:
        if self.kind in _JUDGED:
            return Criterion(self.values[0])
        return Criterion("Says " + (" or " if self.kind in _ANY else " and ").join(self.values))


def is_assertion_column(header: str) -> bool:
    return bool(re.fullmatch(r"__expected\d*", header))


def is_assertion(cell: object) -> bool:
    """Tell whether a cell is plainly an assertion, whatever its column is called."""
    return isinstance(cell, str) and bool(_UNMISTAKABLE.match(cell))


def expected_by(texts: Sequence[str]) -> tuple[list[str], tuple[Criterion, ...]]:
    """Return the accepted answers or the rubric that all of a row's assertions ask for. Raise ValueError if unfit."""
    assertions = [_parsed(text) for text in texts if text]
    if len(assertions) == 1 and assertions[0].kind in _ANY:
        return assertions[0].values, ()
    if any(each.kind in (*_ANY, *_JUDGED) for each in assertions):
        return [], tuple(each.criterion() for each in assertions)
    needed = dict.fromkeys(value for each in assertions for value in each.values)
    return [", ".join(needed)] if needed else [], ()


def _parsed(text: str) -> _Assertion:
    found = _ASSERTION.fullmatch(text)
    if not found or found["kind"].removeprefix("not-") not in _KINDS:
        return _Assertion("equals", [text])
    kind, value = found["kind"], (found["value"] or "").strip()
    if found["value"] is None and "-" not in kind:  # a word such as "python" is an answer
        return _Assertion("equals", [text])
    if kind not in (*_ONE, *_ANY, *_ALL, *_JUDGED):
        raise ValueError(
            f"promptfoo's assertion {kind!r} cannot be scored. Give the right answer, or an llm-rubric, in its place"
        )
    values = next(csv.reader([value.replace("\n", " ")], skipinitialspace=True)) if kind in (*_ANY, *_ALL) else [value]
    values = [each.strip() for each in values if each.strip()]
    if not values or value.startswith("file://") or "{{" in value:
        raise ValueError(f"promptfoo's assertion {kind!r} needs its value written out, with no file or template")
    return _Assertion(kind, values)
