"""Rows from JSON Lines, JSON, CSV, TSV, xlsx and Parquet."""

import csv
import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from benchmarks.formats.source import MAX_FILE_BYTES, File, check_size, open_archive, parse_json
from benchmarks.formats.tables.columns import known_headers
from benchmarks.records import DataError

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".parquet")
MAX_ROWS = 5_000_000
HEADER_ROWS = 30  # a header may stand below this many rows of titles

Stated = Mapping[str, str]
Grid = list[tuple[int, Sequence[Any]]]  # rows that are not empty, with their numbers


@dataclass(frozen=True)
class Table:
    name: str
    unit: str  # line, row or record
    headers: tuple[str, ...]
    rows: list[tuple[int, dict[str, Any]]]

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"


def read_tables(file: File, stated: Stated | None = None) -> list[Table]:
    """The content decides the kind, since files are often misnamed."""
    start = file.head(8)
    if start.startswith(b"PK\x03\x04"):
        return _workbook(file, stated or {})
    if start.startswith(b"PAR1"):
        return [_parquet(file)]
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{file.name} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    text = file.text()
    if file.suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _json(file.name, text)
    return [_delimited(file.name, text, stated or {})]


def _json(name: str, text: str) -> list[Table]:
    first_line = text.lstrip().partition("\n")[0].partition("\r")[0].strip()
    if first_line.startswith("{") and first_line.endswith("}") and first_line != text.strip():
        lines = enumerate(io.StringIO(text, newline=None), 1)
        return [_records(name, "line", ((n, parse_json(line.rstrip(), name, n)) for n, line in lines if line.strip()))]
    whole = parse_json(text, name) if text.strip() else []
    if isinstance(whole, dict) and (lists := _lists_within(whole)):
        return [_records(f"{name}, {key}", "record", enumerate(rows, 1)) for key, rows in lists.items()]
    return [_records(name, "record", enumerate(whole if isinstance(whole, list) else [whole], 1))]


def _lists_within(whole: dict[str, Any]) -> dict[str, list[Any]]:
    if {key.lower() for key in whole} & {"text", "question", "messages"}:
        return {}
    return {key: rows for key, rows in whole.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}


def _records(name: str, unit: str, records: Iterable[tuple[int, Any]]) -> Table:
    rows, headers = [], dict[str, None]()
    for number, record in records:
        if isinstance(record, list) and record and isinstance(record[0], dict) and "role" in record[0]:
            record = {"messages": record}
        if not isinstance(record, dict):
            raise DataError(
                f"{name}, {unit} {number}: each {unit} must be a JSON object, not {json.dumps(record)[:40]}."
            )
        headers.update(dict.fromkeys(record))
        rows.append((number, record))
        _check_rows(name, len(rows))
    return Table(name, unit, tuple(headers), rows)


def _delimited(name: str, text: str, stated: Stated) -> Table:
    csv.field_size_limit(MAX_FILE_BYTES)
    text = text.replace("\0", "")
    hint = re.match(r'"?sep=(.)"?[\r\n]', text)
    separator = hint[1] if hint else max(",;\t|", key=lambda each: _fitness(text[:200_000], each, stated))
    reader = _reader(text, separator, strict=True)
    grid: Grid = []
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and not (hint and line == 1):
                grid.append((line, cells))
                _check_rows(name, len(grid))
            line = reader.line_num + 1
    except csv.Error:
        raise DataError(f'{name}, line {line}: a quote is not closed, or not doubled ("") inside its cell.') from None
    return _below_header(name, "line", grid, stated)


def _reader(text: str, separator: str, *, strict: bool = False) -> Any:
    padded = (
        re.sub(rf'(?<=[^"]")[ ]+(?={re.escape(separator)}[ ]*"|\r?\n[ ]*"|\s*\Z)', "", text)
        if '" ' in text[:400]
        else text
    )
    return csv.reader(io.StringIO(padded, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _fitness(text: str, separator: str, stated: Stated) -> tuple[int, int]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(_reader(text, separator), HEADER_ROWS)
    widths = [len(row) for row in rows if len(row) > 1]
    steady = max((widths.count(width) for width in widths), default=0)
    return max((known_headers(row, stated) for row in rows), default=0), steady


def _below_header(name: str, unit: str, grid: Grid, stated: Stated) -> Table:
    if not grid:
        return Table(name, unit, (), [])
    top = [[str(cell or "").strip() for cell in cells] for _, cells in grid[:HEADER_ROWS]]
    position = max(range(len(top)), key=lambda i: (known_headers(top[i], stated), sum(map(bool, top[i])), -i))
    headers = top[position]
    if repeated := [h for h in headers if h and headers.count(h) > 1 and known_headers([h], stated)]:
        raise DataError(f"{name}, {unit} {grid[position][0]}: two columns are named {repeated[0]!r}. Rename one.")
    rows = []
    for number, cells in grid[position + 1 :]:
        if unit == "line" and any(cell.strip() for cell in cells[len(headers) :]):
            cause = f"it has {len(cells)} cells, and the header has {len(headers)}"
            raise DataError(f"{name}, line {number}: {cause}. Put quotes around a cell that holds the separator.")
        if list(cells) != list(grid[position][1]):  # files that were joined repeat their header
            rows.append((number, {header: cell for header, cell in zip(headers, cells, strict=False) if header}))
    return Table(name, unit, tuple(filter(None, headers)), rows)


def _workbook(file: File, stated: Stated) -> list[Table]:
    import openpyxl

    check_size(f"Unpacked, {file.name}", sum(member.file_size for member in open_archive(file).infolist()))
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(file.read()), read_only=True, data_only=True)
            grids = {sheet.title: list(_cells(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise DataError(f"{file.name} cannot be read as an xlsx workbook: {error}.") from error
    grids = {title: grid for title, grid in grids.items() if grid}
    names = {title: f"{file.name}, sheet {title}" if len(grids) > 1 else file.name for title in grids}
    return [_below_header(names[title], "row", grid, stated) for title, grid in grids.items()]


def _cells(sheet: Any) -> Iterator[tuple[int, Sequence[Any]]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state them wrongly
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(cell is not None and str(cell).strip() for cell in cells):
            yield number, [unescape(cell) if isinstance(cell, str) else cell for cell in cells]


def _parquet(file: File) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        stored = pyarrow.parquet.ParquetFile(io.BytesIO(file.read()))
        _check_rows(file.name, stored.metadata.num_rows)
        groups = [stored.metadata.row_group(index) for index in range(stored.num_row_groups)]
        check_size(f"Unpacked, {file.name}", sum(group.total_byte_size for group in groups))
        return _records(file.name, "row", enumerate(_parquet_rows(file.name, stored), 1))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{file.name} cannot be read as Parquet: {error}") from None


def _parquet_rows(name: str, stored: Any) -> Iterator[dict[str, Any]]:
    size = 0
    for batch in stored.iter_batches(batch_size=64):  # a repeated value is stored once, so the metadata understates
        size += batch.nbytes
        check_size(f"Unpacked, {name}", size)
        yield from batch.to_pylist()


def _check_rows(name: str, count: int) -> None:
    if count > MAX_ROWS:
        raise DataError(f"{name} has more than {MAX_ROWS:,} rows, which is the limit. Load a part of it.")
