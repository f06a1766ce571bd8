"""Tells a log that no reader knows from a table of cases, so that its replies do not become right answers."""

import re
from collections.abc import Mapping, Sequence

from formats.records import Unclear
from formats.tables.columns import loose
from formats.tables.table import Table

_INPUT = re.compile(r"(user)?(inputs?|prompt|query|question)|request(body)?")
_REPLY = re.compile(r"(model|llm|assistant|agent|bot)?(outputs?|response|completion|reply)(text|body)?")
# Columns that a tracer or a gateway adds, and those that it shares with many other tables.
_TRACED = re.compile(r".*(trace|span|request|run)id|.*(latency|tokens).*|duration(ms|s)|usage|finishreason")
_CIRCUMSTANCES = re.compile(
    r"model(name|id)?|provider|cost|duration|sessionid|(start|end)(time|edat)|time(stamp)?|date(time)?|created(at)?|ts"
)


def refuse_unknown_log(table: Table, mapping: Mapping[str, Sequence[str]], stated: Mapping[str, str]) -> None:
    """Raise Unclear if a table looks like a log of calls, unless a person has said what its columns are."""
    if signs := signs_of_a_log(table, mapping, stated):
        raise Unclear(
            f"{table.name} looks like a log (it has {', '.join(signs[:4])}), but of no kind that Mstar knows. "
            "A logged reply is not a right answer. To load it as a log, give each record messages and a response.",
            "If it is a table of your own, choose the column of its right answers, or of its text",
            "column",
            "answer=NAME",
        )


def signs_of_a_log(table: Table, mapping: Mapping[str, Sequence[str]], stated: Mapping[str, str]) -> list[str]:
    """Return the headers that give a log away, or none once a person has chosen its right answers or its text."""
    said = {key.rpartition(":")[2] for key, header in stated.items() if header and _is_about(table, key)}
    said.update(field for header in table.headers for field in table.remembered.get(loose(header), ()))
    if "answer" in said or ("answer" not in mapping and said & {"text", "messages"}):
        return []
    return _signs(table.headers, mapping)


def _is_about(table: Table, key: str) -> bool:
    return key.rpartition(":")[0] in ("", table.name)


def _signs(headers: Sequence[str], mapping: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the headers that give a log away, or none."""
    inputs, replies, traced, circumstances = (
        [header for header in headers if pattern.fullmatch(loose(header))]
        for pattern in (_INPUT, _REPLY, _TRACED, _CIRCUMSTANCES)
    )
    marks, answers = traced + circumstances, mapping.get("answer", ())
    if marks and set(answers) & set(replies):
        return replies + marks
    if answers:  # an application's own log may call its reply the answer
        is_reply = loose(answers[0]) == "answer" and not replies and "evidence" not in mapping
        is_of_a_call = traced or any(loose(header).startswith("model") for header in circumstances)
        return marks if is_reply and is_of_a_call and len(marks) > 1 else []
    if mapping.keys() & {"messages", "rubric", "tool_calls"} or "text" in map(loose, mapping.get("text", ())):
        return []
    if marks and inputs and replies and "text" not in mapping:
        return replies + marks
    return traced if len(traced) > 1 else []
