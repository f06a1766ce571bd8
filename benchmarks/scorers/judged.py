"""Scorers that ask a judge: against a reference answer, and against a weighted rubric."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.scorers.base import Grade, Score
from formats.records import CaseRecord, Criterion
from mstar_runtime.calls.structured import parse_fields, parse_object, schema_of, strip_thinking
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Field
from mstar_runtime.conversation import body_of
from mstar_runtime.door import Door
from mstar_runtime.templates import escape_tags, template_in

_REASON = Field("reason", {"type": "string"})
_CORRECT = Field("correct", {"type": "boolean"})
_TAGS = ("conversation", "reference", "criterion", "statement", "answer", "reply", "lines", "events")
_template = partial(template_in, Path(__file__).parents[1] / "prompts")


def consult(
    judge: Door | None,
    prompt: str,
    field: Field,
    valid: Callable[[Any], bool],
    case: CaseRecord,
    answer: str,
    criterion: str,
) -> tuple[Any, str, str]:
    """Ask the judge, and return its verdict, its reason and the key of its reply.

    A verdict that stays unreadable raises, and is never taken for a no.
    """
    assert judge is not None
    conversation = "\n\n".join(f"{message.role}: {body_of(message)}" for message in case.conversation)
    blanks = {"conversation": conversation, "answer": answer, "criterion": criterion}
    text = _template(prompt).substitute({name: escape_tags(value, *_TAGS) for name, value in blanks.items()})

    def verdict(reply: str) -> dict[str, Any]:
        last = _last_verdict(reply, field.name, answer)
        values = parse_fields(last, (_REASON, field))
        if parse_object(last).get(field.name, "") is None or field.name not in values or not valid(values[field.name]):
            raise ValueError(f'it gives no usable "{field.name}"')
        return values

    values, reply = judge.ask_for(
        Request((Message("user", text),), "judge", schema_of("Verdict", (_REASON, field))), verdict
    )
    return values[field.name], values.get("reason", ""), reply.key


def right_or_wrong(judge: Door | None, prompt: str, case: CaseRecord, answer: str, reference: str) -> Score:
    correct, reason, key = consult(judge, prompt, _CORRECT, lambda _: True, case, answer, reference)
    return Score(float(correct), reason or f"The judge found it {'correct' if correct else 'wrong'}.", calls=(key,))


def _last_verdict(reply: str, name: str, answer: str) -> str:
    """Return the JSON object that ends a judge's reply. One before it may be a quotation, or be withdrawn."""
    text = strip_thinking(reply).rstrip("` \t\r\n")
    if not text.endswith("}"):
        raise ValueError("it does not end with the JSON object")
    for opening in re.finditer(r"\{", text):
        with suppress(ValueError, RecursionError):
            json.loads(text[opening.start() :], strict=False)
            text = text[opening.start() :]
            break
    else:  # it needs repair, which could settle on a quoted verdict
        if len(re.findall(rf"{name}\W?\s*:", text, re.IGNORECASE)) > 1:
            raise ValueError(f'it is not valid JSON, and gives "{name}" more than once')
    if "".join(text.split()) in "".join(answer.split()):
        raise ValueError("it repeats the answer's own JSON, and gives no verdict in your words")
    return text


class Judge:
    label = "model judge"
    description = (
        "A judge model gives 1 if the answer states the reference answer's facts, in any wording, and otherwise 0."
    )

    def judge_calls(self, case: CaseRecord) -> int:
        return 1 if case.answer else len(case.rubric) or 1

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        if case.rubric and not case.answer:
            return Rubric().score(case, answer, judge)
        return right_or_wrong(judge, "reference", case, answer, "\nOR\n".join(case.answers))


class Rubric:
    """HealthBench's and PRBench's official score. It can fall below zero: only the mean is clipped."""

    label = "rubric score"
    description = (
        "A judge model checks the reply against each criterion of the case's rubric, which the agent never sees. "
        "The score is the weight of the criteria met, over all positive weight. "
        "A criterion with a negative weight is a fault."
    )

    def judge_calls(self, case: CaseRecord) -> int:
        return len(case.rubric) or Judge().judge_calls(case)

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        if not case.rubric:
            return Judge().score(case, answer, judge)
        grades, keys = zip(*(_grade(judge, case, answer, criterion) for criterion in case.rubric), strict=True)
        earned, possible = sum(g.weight * g.met for g in grades), sum(max(g.weight, 0) for g in grades)
        faults = sum(grade.met > 0 and grade.weight < 0 for grade in grades)
        return Score(
            earned / possible, f"It earns {earned:g} of {possible:g} points, with {faults} faults.", grades, keys
        )


def _grade(judge: Door | None, case: CaseRecord, answer: str, criterion: Criterion) -> tuple[Grade, str]:
    met, reason, key = consult(
        judge, "criterion", Field("met", {"type": "boolean"}), lambda _: True, case, answer, criterion.text
    )
    return Grade(criterion.text, criterion.weight, float(met), reason), key
