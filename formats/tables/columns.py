"""Decides which column holds which field."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from formats.tables.assertions import is_assertion_column
from formats.tables.cells import text_of
from formats.tables.outcomes import are_rewards
from formats.tables.table import Table
from formats.tables.tool_columns import TOOL_FIELDS, awaits_reply, holds_objects

# The first name that a table has wins.
NAMES = {
    "scope": "scope, scope id, customer, customer id, client, client id, account, account id, user id, "
    "conversation id, thread id, chat id, tenant, patient id, project, session id",
    "id": "id, episode id, message id, ticket id, doc id, document id, case id, question id, ticket, key, uuid",
    "time": "time, timestamp, date time, date, created at, created, sent at, sent, opened, when, ts, day",
    "date": "date",  # beside a time that is only a time of day
    "speaker": "speaker, role, author, sender, from",
    "text": "text, episode, content, message, body, transcript, document, dialogue, utterance, passage, note, notes, "
    "description, comment, log",
    "messages": "messages, conversation, conversations, chat, turns",
    "outcome": "outcome, reward",
    "metadata": "metadata",
    "question": "question, questions, query, prompt, input, q",
    "answer": "answer, expected answer, gold answer, correct answer, reference answer, expected, expected output, "
    "ground truth, gold, reference, ideal, target, answers, output, a, accepted answers, expected answers, "
    "gold answers, correct answers, reference answers",
    "rubric": "rubric, rubrics, criteria",
    "evidence": "evidence, evidence ids, evidence id, source ids, source id, supporting ids",
    "category": "category, question type, type, topic, kind, tag",
    "split": "split, partition, set",
    "tools": "tools, functions",
    "tool_calls": "expected tool calls, expected tool call, expected calls, expected call, tool calls, tool call",
}
FIELDS = tuple(NAMES)


def loose(header: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


_NAMES = {field: [loose(name) for name in names.split(",")] for field, names in NAMES.items()}
_KNOWN = {name for field, names in _NAMES.items() if field not in TOOL_FIELDS for name in names}
_CONTENT = ("text", "messages", "question")
_RIVALS = dict.fromkeys(_CONTENT, _CONTENT) | {"answer": ("answer", "rubric", "text", "messages")}
_OTHER_NAMES = {field: _NAMES[field] for field in ("scope", "time", "speaker", "messages", "question", "answer")}
_OTHER_NAMES["tool_calls"] = [name for name in _NAMES["tool_calls"] if name.startswith("expected")]
_USERS = ("user", "username", "enduser", "enduserid", "useremail", "customername", "customeremail", "memberid")
_REMARKS = ("note", "notes", "description", "comment", "log")
_OTHER_NAMES["text"] = [name for name in _NAMES["text"] if name not in _REMARKS]


def known_headers(cells: Sequence[str], stated: Mapping[str, str]) -> int:
    return len({loose(cell) for cell in cells if len(cell) < 200} & (_KNOWN | {loose(h) for h in stated.values() if h}))


def has_content(cells: Sequence[str]) -> bool:
    """Tell whether one of the cells is a usual name for a text or a question."""
    return any(loose(cell) in _NAMES[field] for cell in cells if len(cell) < 200 for field in _CONTENT)


def map_columns(table: str, headers: Sequence[str], stated: Mapping[str, str]) -> dict[str, str]:
    """Map each field to a header. What a person stated comes first, and an empty header leaves the field out."""
    present = {loose(header): header for header in reversed(headers)}
    said = {field: stated.get(f"{table}:{field}", stated.get(field)) for field in FIELDS}
    mapping = {
        field: header if header in headers else present[loose(header)]
        for field, header in said.items()
        if header and loose(header) in present
    }
    for field in (field for field in FIELDS if field not in mapping and said[field] != ""):
        guesses = [present[name] for name in _NAMES[field] if name in present]
        if free := [header for header in guesses if header not in mapping.values()]:
            mapping[field] = free[0]
    if "question" in mapping and not said["text"] and loose(mapping.get("text", "text")) in _REMARKS:
        del mapping["text"]  # beside a question, a note or comment is about the question
    if "time" not in mapping and not said["date"]:
        mapping.pop("date", None)
    return mapping


def columns_of(table: Table, stated: Mapping[str, str]) -> dict[str, list[str]]:
    """Map each field to all its headers, the main one first. Records of one file may each name a key differently."""
    return _columns(table, _recalled(table, stated) | dict(stated))


def choices_in(table: Table, stated: Mapping[str, str]) -> dict[str, list[str]]:
    """Return what an append must remember: the fields of each header that is not read as it would be guessed."""
    if not (stated or table.remembered):
        return {}
    chosen, guessed = columns_of(table, stated), _columns(table, {})
    return {
        loose(header): _fields_of(header, chosen)
        for header in table.headers
        if loose(header) in table.remembered or _fields_of(header, chosen) != _fields_of(header, guessed)
    }


def _fields_of(header: str, columns: Mapping[str, list[str]]) -> list[str]:
    return [field for field, headers in columns.items() if loose(header) == loose(headers[0])]


def _recalled(table: Table, stated: Mapping[str, str]) -> dict[str, str]:
    """Return the dataset's earlier choices for this table's columns, except those that a person now states."""
    restated = {loose(header) for header in stated.values()}
    earlier = {h: table.remembered[loose(h)] for h in table.headers if loose(h) in table.remembered.keys() - restated}
    if not earlier:
        return {}
    left_out = {field: "" for field, headers in _columns(table, {}).items() if earlier.get(headers[0]) == []}
    return left_out | {field: header for header, fields in earlier.items() for field in fields}


def _columns(table: Table, stated: Mapping[str, str]) -> dict[str, list[str]]:
    mapping = map_columns(table.name, table.headers, stated)
    unstated = {field for field in FIELDS if stated.get(f"{table.name}:{field}", stated.get(field)) != ""}
    if "scope" in unstated - mapping.keys() and (user := _user_column(table, mapping)):
        mapping["scope"] = user
    assertions = [header for header in table.headers if is_assertion_column(header)]
    if assertions and "answer" in unstated:
        mapping.setdefault("answer", assertions[0])
    for field in TOOL_FIELDS:
        if field in mapping and not _is_about_cases(table, field, mapping) and mapping[field] not in stated.values():
            del mapping[field]
    is_guessed = loose(reward := mapping.get("outcome", "")) == "reward" and reward not in stated.values()
    if is_guessed and not are_rewards(text_of(row.get(reward)) for _, row in table.rows):
        del mapping["outcome"]
    if "metadata" in mapping and not mapping.keys() & {"text", "messages"}:
        del mapping["metadata"]
    taken = {loose(header) for header in mapping.values()}
    columns = {}
    for field, chosen in mapping.items():
        same = [
            chosen,
            *(h for h in table.headers if h != chosen and loose(h) == loose(chosen) and h not in mapping.values()),
        ]
        names = _OTHER_NAMES.get(field, []) if loose(chosen) in _NAMES[field] else []
        others = [h for name in names if name not in taken for h in table.headers if loose(h) == name]
        columns[field] = same + [other for other in others if _stands_in(table, field, other, mapping)]
    if mapping.get("answer") in assertions:
        columns["answer"] = list(dict.fromkeys([mapping["answer"], *assertions]))
    return columns


def _user_column(table: Table, mapping: Mapping[str, str]) -> str:
    """Return the column that names each row's user. One called `user` may hold what the user said instead."""
    free = {loose(header): header for header in table.headers if header not in mapping.values()}
    for header in (free[name] for name in _USERS if name in free):
        cells = [row[header] for _, row in table.rows if is_filled(row.get(header))]
        if cells and sum(map(_is_name, cells)) > len(cells) / 2:
            return header
    return ""


def _is_name(cell: object) -> bool:
    text = text_of(cell)
    return not isinstance(cell, dict | list) and len(text.split()) <= 5 and not text.endswith(("?", "!", "。"))


def is_filled(cell: object) -> bool:
    return cell not in (None, "", [])


def _is_about_cases(table: Table, field: str, mapping: Mapping[str, str]) -> bool:
    """Tell whether a column of tools or calls belongs to cases. A log of what happened has such columns too."""
    rows = (row for _, row in table.rows if holds_objects(row.get(mapping[field])))
    question, messages = mapping.get("question", ""), mapping.get("messages", "")
    return any(is_filled(row.get(question)) or awaits_reply(row.get(messages)) for row in rows)


def _stands_in(table: Table, field: str, other: str, mapping: Mapping[str, str]) -> bool:
    """Tell whether `other` is the field under another name. If a row has both, it is something else, like context."""
    if loose(other) == "answers":
        return True
    rivals = [mapping[f] for f in _RIVALS.get(field, [field]) if f in mapping]
    rows = [row for _, row in table.rows if is_filled(row.get(other))]
    return bool(rows) and not any(is_filled(row.get(rival)) for row in rows for rival in rivals)
