"""Reads rows from JSON Lines, and from JSON as records or as columns."""

import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from formats.json_shape import is_longer
from formats.records import DataError
from formats.source import File, parse_json
from formats.tables import table
from formats.tables.columns import known_headers, map_columns
from formats.tables.table import Table, too_many_rows

_ONE_A_RECORD = ("id", "scope", "time", "question")


def read_json(file: File, stated: Mapping[str, str]) -> list[Table]:
    check_length(file)
    name, text = file.name, file.text()
    if is_lines(text):
        lines = enumerate(io.StringIO(text, newline=None), 1)
        return [table_of(name, "line", ((n, parse_json(line.rstrip(), name, n)) for n, line in lines if line.strip()))]
    whole = parse_json(text, name) if text.strip() else []
    if isinstance(whole, dict) and (lists := _lists_within(whole)):
        return [table_of(f"{name}, {key}", "record", enumerate(rows, 1)) for key, rows in lists.items()]
    if isinstance(whole, dict) and _are_columns(whole) and len(set(map(len, whole.values()))) > 1:
        return [_uneven(name, whole, stated)]
    records = _records_in(whole, stated) if isinstance(whole, dict) else whole
    return [table_of(name, "record", enumerate(records if isinstance(records, list) else [records], 1))]


def table_of(name: str, unit: str, records: Iterable[tuple[int, Any]]) -> Table:
    rows, headers = [], dict[str, None]()
    for number, record in records:
        if _is_chat(record):
            record = {"messages": record}
        if not isinstance(record, dict):
            raise DataError(
                f"{name}, {unit} {number}: each {unit} must be a JSON object, not {json.dumps(record)[:40]}."
            )
        headers.update(dict.fromkeys(record))
        rows.append((number, record))
    return Table(name, unit, tuple(headers), rows)


def check_length(file: File) -> None:
    if file.size <= 2 * table.MAX_ROWS:
        return
    start = file.start().lstrip()
    if not is_lines(start):
        if is_longer(file.pieces(), 1 if start.startswith("[") else 2, table.MAX_ROWS):
            raise too_many_rows(file.name)
    elif file.has_more_lines(table.MAX_ROWS):
        with file.lines() as lines:
            if any(islice((line for line in lines if not line.isspace()), table.MAX_ROWS, None)):
                raise too_many_rows(file.name)


def is_lines(text: str) -> bool:
    first_line = text.lstrip().partition("\n")[0].partition("\r")[0].strip()
    return first_line[:1] + first_line[-1:] in ("{}", "[]") and first_line != text.strip()


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and "role" in value[0]


def _lists_within(whole: dict[str, Any]) -> dict[str, list[Any]]:
    if {key.lower() for key in whole} & {"text", "question", "messages"}:
        return {}
    return {key: rows for key, rows in whole.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}


def _are_columns(whole: dict[str, Any]) -> bool:
    return _all(list, list(whole.values())) and not (_all(dict, whole.get("messages")) or _is_split(whole))


def _is_split(whole: dict[str, Any]) -> bool:
    return isinstance(whole.get("columns"), list) and _all(list, whole.get("data"))


def _uneven(name: str, whole: dict[str, list[Any]], stated: Mapping[str, str]) -> Table:
    """Read lists of different lengths as one record, or refuse them if they hold several of what it has one of."""
    lengths = ", ".join(f"{header[:40]} has {len(column)}" for header, column in islice(whole.items(), 10))
    mapping = map_columns(name, list(whole), stated)
    if any(len(whole[header]) > 1 for field, header in mapping.items() if field in _ONE_A_RECORD):
        raise DataError(f"{name}: its columns have different numbers of values ({lengths}).")
    note = f"{name} was read as one record, since its lists have different lengths ({lengths})."
    return replace(table_of(name, "record", [(1, whole)]), warnings=(note,))


def _records_in(whole: dict[str, Any], stated: Mapping[str, str]) -> list[Any]:
    """Read an object as one record, or as a table in one of the shapes that pandas and Hugging Face write."""
    values = list(whole.values())
    if _is_split(whole):
        return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in whole["data"]]
    if _all(dict, values):
        inner = list(dict.fromkeys(key for value in values for key in value))
        if all(map(str.isdigit, inner)) or known_headers(list(whole), stated) > known_headers(inner, stated):
            return [{header: column.get(key) for header, column in whole.items()} for key in inner]
        return values
    if _are_columns(whole):
        return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    return [whole]


def _all(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)
