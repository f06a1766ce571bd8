"""The records of a benchmark's files, whether JSON Lines, JSON or Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from formats.records import DataError
from formats.source import File
from formats.tables.readers import read_tables

_TABLES = (".jsonl", ".json", ".parquet")


def files_with(files: Sequence[File], *columns: str) -> list[File]:
    return [file for file in [file for file in files if file.suffix in _TABLES][:20] if _has(file, columns)]


def records_of(file: File) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its place."""
    return ((table.place(number), row) for table in read_tables(file) for number, row in table.rows)


def _has(file: File, columns: Sequence[str]) -> bool:
    if file.suffix != ".parquet":
        return file.mentions(*columns)
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError, DataError), file.opened() as stream:
        return set(columns) <= set(pyarrow.parquet.read_schema(stream).names)
    return False
