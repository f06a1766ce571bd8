"""Reads rows from JSON Lines, JSON, CSV, TSV, xlsx and Parquet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from formats.base import Options
from formats.records import DataError
from formats.source import File, check_size
from formats.tables.delimited import read_delimited
from formats.tables.json_tables import read_json, table_of
from formats.tables.table import Table, check_rows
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
    return ((table.place(number), row) for table in tables_in(file, Options()) for number, row in table.rows)


def tables_in(file: File, options: Options) -> list[Table]:
    """Read a file's tables. Its content decides how, since files are often misnamed."""
    start = file.head(8)
    if start.startswith(b"PK\x03\x04"):
        return read_workbook(file, options)
    if start.startswith(b"PAR1"):
        return [_parquet(file)]
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{file.name} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    if file.suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', file.start()):
        return read_json(file, options.columns)
    return [read_delimited(file, options)]


def _parquet(file: File) -> Table:
    import pyarrow
    import pyarrow.parquet

    with file.opened() as stream:
        try:
            stored = pyarrow.parquet.ParquetFile(stream)
            check_rows(file.name, stored.metadata.num_rows)
            groups = [stored.metadata.row_group(index) for index in range(stored.num_row_groups)]
            check_size(f"Unpacked, {file.name}", sum(group.total_byte_size for group in groups))
            size = 0
            for batch in stored.iter_batches(batch_size=64):  # a repeated value is stored once, so that understates
                size += batch.nbytes
                check_size(f"Unpacked, {file.name}", size)
            rows = (row for batch in stored.iter_batches(batch_size=1_024) for row in batch.to_pylist())
            return table_of(file.name, "row", enumerate(rows, 1))
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise DataError(f"{file.name} cannot be read as Parquet: {error}") from None
