"""Reads rows from CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Literal

from formats.base import Options
from formats.records import Unclear
from formats.source import MAX_FILE_BYTES, File
from formats.tables import table
from formats.tables.columns import known_headers
from formats.tables.header import HEADER_ROWS, Grid, below_header, header_position
from formats.tables.table import Table, check_rows

_SEPARATORS = ",;\t|"
_HINT = re.compile(r'"?sep=(.)"?(?=[\r\n])')


def read_delimited(file: File, options: Options) -> Table:
    csv.field_size_limit(MAX_FILE_BYTES)
    start = file.start().replace("\0", "")
    hint = _HINT.match(start)
    separator = hint[1] if hint else max(_SEPARATORS, key=lambda each: _fitness(file.name, start, each, options))
    if file.has_more_lines(table.MAX_ROWS):
        with file.lines() as lines, suppress(csv.Error):
            rows = filter(any, csv.reader(lines, delimiter=separator, quoting=_quoting(options.quotes != "text")))
            check_rows(file.name, table.MAX_ROWS + len(list(islice(rows, table.MAX_ROWS, table.MAX_ROWS + 1))))
    text = file.text().replace("\0", "")[hint.end() if hint else 0 :]
    grid, warnings = _grid(file.name, text, separator, options)
    read = below_header(file.name, "line", grid, options)
    width = next((len(cells) for line, cells in grid if line == read.header_row), 0)
    for line, cells in grid:
        if len(cells) > width and line > read.header_row and any(cell.strip() for cell in cells[width:]):
            raise Unclear(
                f"{file.name}, line {line}: it has {len(cells)} cells, and the header in line {read.header_row} has "
                f"{width}.",
                "Put quotes around a cell that holds the separator, or choose another row as the header",
                "header_row",
                "N",
                [file.name],
            )
    return replace(read, warnings=(*warnings, *read.warnings))


def _grid(name: str, text: str, separator: str, options: Options) -> tuple[Grid, list[str]]:
    """Split text into rows, with warnings. Spreadsheets put quotes around cells, but other TSV has them as text."""
    if options.quotes == "text":
        return list(_rows(text, separator, quoted=False)), []
    grid: Grid = []
    doubtful = separator == "\t" and not options.quotes and '"' in text
    try:
        grid += _rows(text, separator, strict=True)
    except _BadQuote as bad:
        if doubtful and _is_even(name, plain := list(_rows(text, separator, quoted=False)), options):
            return plain, [f"{name}, line {bad.args[0]}: a quote encloses no cell, so all quotes were read as text."]
        cause = f'{name}, line {bad.args[0]}: a quote is not closed, or not doubled ("") inside its cell.'
        raise Unclear(cause, "Mend it, or have all quotes read as text", "quotes", "text") from None
    if not doubtful:
        return grid, []
    joined = next((line for line, cells in grid if any("\t" in c and re.search("[\r\n]", c) for c in cells)), 0)
    if joined and _is_even(name, list(_rows(text, separator, quoted=False)), options):
        cause = f"{name}, line {joined}: a quote joins lines that each look like a row."
        raise Unclear(cause, "Say whether quotes are text or enclose cells", "quotes", "text or enclose")
    return grid, []


def _is_even(name: str, grid: Grid, options: Options) -> bool:
    return len({len(cells) for _, cells in grid[header_position(name, grid, options) :]}) == 1


class _BadQuote(Exception):
    """A quote that is not closed. Its argument is the line on which the row begins."""


def _rows(
    text: str, separator: str, *, quoted: bool = True, strict: bool = False
) -> Iterator[tuple[int, Sequence[str]]]:
    if quoted and '" ' in text[:400]:  # padded to line up
        text = re.sub(rf'(?<=[^"]")[ ]+(?={re.escape(separator)}[ ]*"|\r?\n[ ]*"|\s*\Z)', "", text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=_quoting(quoted))
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise _BadQuote(line) from None


def _quoting(quoted: bool) -> Literal[0, 3]:
    return csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE


def _fitness(name: str, start: str, separator: str, options: Options) -> tuple[int, int]:
    """Rank a separator by the known headers and even rows that it gives. It must divide the header to count."""
    grid: Grid = []
    with suppress(_BadQuote):
        rows = _rows(start, separator, quoted=options.quotes != "text")
        grid += islice(rows, HEADER_ROWS + options.header_row(name))
    if not grid:
        return 0, 0
    header = grid[header_position(name, grid, options) or 0][1]
    if len(header) == 1 and set(header[0]) & set(_SEPARATORS):
        return 0, 0
    steady = sum(len(cells) == len(header) for _, cells in grid) if len(header) > 1 else 0
    return known_headers(header, options.columns), steady
