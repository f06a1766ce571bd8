"""Reads the records of a log's file, or takes a cheap look at its first ones."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from formats.logs.model import Record
from formats.records import DataError
from formats.source import File, parse_json
from formats.tables.json_tables import check_length, is_lines
from formats.tables.readers import records_of
from mstar_runtime.text import clean

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".log", ".txt", "")
_WRAPPERS = ("data", "traces", "conversations", "items")
_ANY_WRAPPER = (*_WRAPPERS, "events", "runs", "spans")  # a span has events too, so these count only in a bare page
_PAGING = {"meta", "cursor", "cursors", "next_cursor", "parsed_query", "schema", "total", "page", "page_size"}
_FIRST = 500
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
# A text that a logger cut short may end in half of an emoji, at which the parser of partial JSON would stop.
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def first_records(file: File) -> list[Record]:
    """Return a file's first records. For a table, return the rows that may be its header, as keys."""
    if file.head(4) == b"PAR1":
        return _parquet_header(file)
    start = file.start().strip()
    if not _is_json(start):
        lines = start.splitlines()[:10] if file.suffix in (".csv", ".tsv") else []
        return [dict.fromkeys(cell.strip('" ') for cell in re.split(r"[,;\t|]", line[:5_000])) for line in lines]
    values = []
    for text in re.split(r"[\r\n]+", start)[:_FIRST] if is_lines(start) else [start]:
        with suppress(ValueError):
            values += _unwrapped(parse_partial_json(text))
    return [value for value in values[:_FIRST] if isinstance(value, dict)]


def records_in(files: Iterable[File]) -> Iterator[tuple[str, Record]]:
    """Yield each record with its place in its file."""
    for file in files:
        for place, record in _placed(file):
            if not isinstance(record, dict):
                raise DataError(f"{place}: this must be a JSON object, not {str(record)[:40]!r}.")
            yield place, record


def _placed(file: File) -> Iterator[tuple[str, Any]]:
    if file.head(4) == b"PAR1" or not _is_json(file.start().lstrip()):
        yield from records_of(file)
        return
    check_length(file)
    if is_lines(text := file.text()):
        for number, line in enumerate((found[0] for found in _LINE.finditer(text)), 1):
            values = _unwrapped(parse_json(line.rstrip(), file.name, number)) if line.strip() else []
            yield from ((f"{file.name}, line {number}", value) for value in values)
    else:
        values = _unwrapped(parse_json(text, file.name))
        yield from ((f"{file.name}, record {number}", value) for number, value in enumerate(values, 1))


def _is_json(start: str) -> bool:
    return start.startswith(("{", "["))


def parse_partial_json(text: str) -> Any:
    """Parse JSON that may be cut short, or raise ValueError."""
    whole = _ESCAPES.sub(lambda found: found[1] or "", clean(text))
    return from_json(whole, allow_partial="trailing-strings")


def _unwrapped(value: Any) -> list[Any]:
    """Return the records in a value, which may be an API's page of them."""
    if isinstance(value, dict):
        content = [key for key in value if key not in _PAGING]
        if len(content) == 1 and content[0] in _ANY_WRAPPER and value[content[0]] == []:
            return []
        wrappers = _ANY_WRAPPER if len(content) == 1 else _WRAPPERS
        return next((value[key] for key in wrappers if _is_page(value.get(key))), [value])
    return value if isinstance(value, list) else [value]


def _is_page(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and isinstance(value[0], dict)
        and not value[0].keys() & {"role", "from"}
    )


def _parquet_header(file: File) -> list[Record]:
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError, DataError), file.opened() as stream:
        return [dict.fromkeys(pyarrow.parquet.read_schema(stream).names)]
    return []
