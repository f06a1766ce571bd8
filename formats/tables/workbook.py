"""Reads rows from xlsx."""

import io
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any

from formats.base import Options
from formats.records import DataError
from formats.source import File, check_size, open_archive
from formats.tables import table
from formats.tables.header import below_header
from formats.tables.number_formats import as_shown
from formats.tables.table import Table, check_rows

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})["']""")

_Rows = list[tuple[int, list[Any]]]
_Range = tuple[int, int, int]  # its first column's index, and its first and last rows' numbers


def read_workbook(file: File, options: Options) -> list[Table]:
    import openpyxl

    _check_limits(file)
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(file.read()), read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = [(sheet.title, rows, _merged(sheet)) for sheet in visible if (rows := list(_cells(sheet)))]
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise DataError(f"{file.name} cannot be read as an xlsx workbook: {error}.") from error
    tables = []
    for title, rows, ranges in sheets:
        name = f"{file.name}, sheet {title}" if len(sheets) > 1 else file.name
        carried = _fill(name, rows, ranges)
        tables.append(below_header(name, "row", [*rows], options, carried))
    hidden = (sheet.title for sheet in book.worksheets if sheet not in visible)
    return [*tables, *(Table(f"{file.name}, sheet {title}", "row", (), [], hidden=True) for title in hidden)]


def _check_limits(file: File) -> None:
    archive = open_archive(file)
    check_size(f"Unpacked, {file.name}", sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        if member.file_size > len("<row/>") * table.MAX_ROWS:
            rows = 0
            for piece in File(file.name, member.file_size, partial(archive.open, member)).pieces():
                rows += piece.count(b"</row>")
                check_rows(file.name, rows)


def _cells(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state them wrongly
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if any(cell.value is not None and str(cell.value).strip() for cell in cells):
            row = [unescape(c.value) if isinstance(c.value, str) else as_shown(c.value, c.number_format) for c in cells]
            yield number, row


def _merged(sheet: Any) -> list[_Range]:
    """Find the merged ranges in a sheet's XML. openpyxl would build every cell of every range, however large."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:
        xml = source.read()
    found = _MERGED.findall(xml) if b"mergeCell" in xml else []
    return [(column_index_from_string(column.decode()) - 1, int(first), int(last)) for column, first, last in found]


def _fill(name: str, rows: _Rows, ranges: list[_Range]) -> set[tuple[int, int]]:
    """Copy each range's value down its first column, and return the row numbers and column indexes filled.

    Nothing is copied across, where a title would become a header, or into a row that is otherwise empty.
    """
    carried, count, size = set(), 0, 0
    for column, first, last in ranges:
        top, end = bisect_left(rows, first, key=itemgetter(0)), bisect_right(rows, last, key=itemgetter(0))
        if top >= end or rows[top][0] != first or column >= len(rows[top][1]):
            continue
        value, below = rows[top][1][column], rows[top + 1 : end]
        count += len(below)
        if count > table.MAX_ROWS:
            raise DataError(f"{name} has more than {table.MAX_ROWS:,} merged cells, which is the limit.")
        size += len(below) * (len(str(value)) + 8 * column)  # a short row is padded up to the column
        check_size(f"With its merged cells filled, {name}", size)
        for number, cells in below:
            cells.extend([None] * (column + 1 - len(cells)))
            if cells[column] is None:
                cells[column] = value
                carried.add((number, column))
    return carried
