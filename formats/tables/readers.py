"""Reads rows from JSON Lines, JSON, CSV, TSV, xlsx and Parquet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from formats.base import Options
from formats.records import DataError
from formats.source import File
from formats.tables.delimited import read_delimited
from formats.tables.json_tables import read_json
from formats.tables.parquet import is_parquet, read_parquet, without_padding
from formats.tables.table import Table
from formats.tables.workbook import read_workbook

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".parquet")
_BENCHMARK_SUFFIXES = (".jsonl", ".json", ".parquet")


def files_with(files: Sequence[File], *columns: str) -> list[File]:
    """Return those of a benchmark's first 20 files that have these columns."""
    candidates = [file for file in files if file.suffix in _BENCHMARK_SUFFIXES][:20]
    return [file for file in candidates if _has(file, columns)]


def _has(file: File, columns: Sequence[str]) -> bool:
    if file.suffix != ".parquet":
        return file.mentions(*columns)
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError, DataError), file.opened() as stream:
        return set(columns) <= set(pyarrow.parquet.read_schema(stream).names)
    return False


def records_of(file: File) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row of a file's tables, with its place."""
    tables = [read_parquet(file)] if is_parquet(file) else tables_in(file, Options())
    return ((table.place(number), row) for table in tables for number, row in table.rows)


def tables_in(file: File, options: Options) -> list[Table]:
    """Read a file's tables. Its content decides how, since files are often misnamed."""
    start = file.head(8)
    if start.startswith(b"PK\x03\x04"):
        return read_workbook(file, options)
    if is_parquet(file):
        table = read_parquet(file)
        return [replace(table, rows=[(number, without_padding(row)) for number, row in table.rows])]
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{file.name} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    if file.suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', file.start()):
        return read_json(file, options.columns)
    return [read_delimited(file, options)]
