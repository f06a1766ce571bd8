"""Scores a reply by the tools that it calls."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from benchmarks.scorers.base import Score, Scorer
from benchmarks.scorers.judged import Rubric
from benchmarks.scorers.rightness import Auto
from formats.records import CaseRecord
from mstar_runtime.chat import ToolCall
from mstar_runtime.door import Door
from mstar_runtime.text import shorten

SHOWN_CHARS = 80
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")  # "02134" and "+4420" are codes


class ToolCallMatch:
    label = "tool call"
    description = (
        "Where a case expects tool calls, it gives 1 if the agent makes just those calls, in any order, with the "
        "expected arguments, and otherwise 0. Capitals and spacing do not count. A call that is only described in "
        "words is no call. Any other case must be answered in words, and scores 1 if its facts are right."
    )

    def __init__(self, for_words: Scorer | None = None) -> None:
        self._for_words = for_words or Auto()

    def _scorer_of(self, case: CaseRecord) -> Scorer:
        return self._for_words if case.answer else Rubric()

    def judge_calls(self, case: CaseRecord) -> int:
        return 0 if case.expected_calls else self._scorer_of(case).judge_calls(case)

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        if case.expected_calls:
            return Score(0.0, f"It called no tool, where {case.expected_calls[0]['name']} was expected.")
        return self._scorer_of(case).score(case, answer, judge)

    def score_calls(self, case: CaseRecord, calls: Sequence[ToolCall]) -> Score:
        if not case.expected_calls:
            return Score(0.0, f"It called {calls[0].name}, where an answer in words was expected.")
        spare, missing = list(calls), []
        for expected in case.expected_calls:
            if right := next((c for c in spare if c.name == expected["name"] and not _fault(case, expected, c)), None):
                spare.remove(right)
            else:
                missing.append(expected)
        if missing:
            return Score(0.0, _why_missing(case, missing[0], spare))
        if spare:
            return Score(0.0, f"It also called {spare[0].name}, which was not expected.")
        return Score(1.0, "It made the expected calls." if len(calls) > 1 else "It made the expected call.")


def _why_missing(case: CaseRecord, expected: Mapping[str, Any], spare: Sequence[ToolCall]) -> str:
    name = expected["name"]
    if near := next((call for call in spare if call.name == name), None):
        return f"It called {name}, but {_fault(case, expected, near)}."
    return f"It called {spare[0].name}, where {name} was expected." if spare else f"It did not call {name}."


def _fault(case: CaseRecord, expected: Mapping[str, Any], call: ToolCall) -> str:
    """Say what is wrong with the arguments, or return "". One that is left out, or null, has its default."""
    try:
        given = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        return "its arguments are not a JSON object"
    defaults, wanted = _defaults(case, call.name), expected["arguments"]
    for name in sorted(wanted.keys() | given.keys()):
        ours, theirs = (defaults.get(name) if each.get(name) is None else each[name] for each in (wanted, given))
        if _same(ours, theirs):
            continue
        if name not in given:
            return f"it left out {_shown(name)}"
        if name not in wanted:
            return f"it added {_shown(name)}"
        return f"{_shown(name)} was {_shown(theirs)}, not {_shown(ours)}"
    return ""


def _defaults(case: CaseRecord, name: str) -> dict[str, Any]:
    properties = next((tool.parameters.get("properties") for tool in case.tools if tool.name == name), None)
    described = properties.items() if isinstance(properties, dict) else ()
    return {key: schema.get("default") for key, schema in described if isinstance(schema, dict)}


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return all(_same(ours.get(key), theirs.get(key)) for key in ours.keys() | theirs.keys())
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    if isinstance(ours, str) and isinstance(theirs, str):
        return _folded(ours) == _folded(theirs)
    if any(isinstance(each, bool | dict | list | None) for each in (ours, theirs)):
        return ours is theirs
    one, other = str(ours).strip(), str(theirs).strip()
    return bool(_NUMBER.fullmatch(one) and _NUMBER.fullmatch(other)) and Decimal(one) == Decimal(other)


def _folded(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().split()


def _shown(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), SHOWN_CHARS)
