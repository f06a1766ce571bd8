"""Finds which row of a sheet or of delimited text is its header."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from formats.base import Options
from formats.records import Unclear
from formats.tables.columns import has_content, known_headers, loose
from formats.tables.table import Table

HEADER_ROWS = 30  # a header is looked for in this many rows
_VALUE = re.compile(r"[-+$€£]?\d[\d\s.,:/%TZ+-]*")  # a number, a date or a time

Grid = list[tuple[int, Sequence[Any]]]  # rows that are not empty, with their numbers


def below_header(name: str, unit: str, grid: Grid, options: Options, carried: Iterable[tuple[int, int]] = ()) -> Table:
    if not grid:
        return Table(name, unit, (), [])
    if (position := header_position(name, grid, options)) is None:
        cause = f"{name} has nothing in {unit} {options.header_row(name)}."
        raise Unclear(cause, "Choose the row that holds the columns' names", "header_row", str(grid[0][0]), [name])
    header_row, header_cells = grid[position]
    written = _texts(header_cells)
    headers = _numbered(written)
    body = [(n, cells) for n, cells in grid[position + 1 :] if cells != header_cells]  # joined files repeat it
    rows = [(n, {header: cell for header, cell in zip(headers, cells, strict=False) if header}) for n, cells in body]
    warnings = []
    if position:
        skipped = "The row above it was" if position == 1 else f"The {position} rows above it were"
        warnings.append(f"{name}: the header is {unit} {header_row}. {skipped} skipped.")
    if renamed := [new[:40] for old, new in zip(written, headers, strict=True) if old != new]:
        warnings.append(f"{name}: columns that repeat a name were numbered: {', '.join(renamed[:30])}.")
    unnamed = [index for index, header in enumerate(headers) if index and not header]
    beside = (
        n for n, cells in body if any(_texts([*cells[len(headers) :], *(cells[i] for i in unnamed if i < len(cells))]))
    )
    if number := next(beside, None):
        warnings.append(f"{name}, {unit} {number}: a cell in a column that has no name was left out.")
    shown = [*grid[:HEADER_ROWS], *([grid[position]] if position >= HEADER_ROWS else [])]
    top = tuple((n, ", ".join(filter(None, _texts(cells)))[:60]) for n, cells in shown)
    merged = frozenset((number, headers[index]) for number, index in carried if index < len(headers))
    return Table(name, unit, tuple(filter(None, headers)), rows, header_row, top, tuple(warnings), merged)


def _numbered(written: list[str]) -> list[str]:
    """Number repeated headers. The second Comment is Comment 2, unless that name is in use."""
    taken, seen, headers = set(map(loose, written)), Counter[str](), []
    for header in written:
        seen[header] += 1
        if not header or seen[header] == 1:
            headers.append(header)
            continue
        while loose(numbered := f"{header} {seen[header]}") in taken:
            seen[header] += 1
        taken.add(loose(numbered))
        headers.append(numbered)
    return headers


def header_position(name: str, grid: Grid, options: Options) -> int | None:
    """Return the header's index in the grid, or None if the row that a person chose is empty."""
    if chosen := options.header_row(name):
        return next((position for position, (number, _) in enumerate(grid) if number == chosen), None)
    top = [_texts(cells) for _, cells in grid[:HEADER_ROWS]]
    position = _guess(top, options.columns)
    stated = {loose(header) for header in options.columns.values()} - {""}
    if has_content(top[position]) or stated & set(map(loose, top[position])):
        return position
    return _past_title(top, [number for number, _ in grid[:HEADER_ROWS]], position)


def _past_title(top: list[list[str]], numbers: list[int], first: int) -> int:
    """Return `first`, unless that row looks like a title and a later row of labels looks more like the header."""
    title = top[first]
    for position in range(first + 1, len(top) - 1):
        row, below = top[position], top[position + 1 :]
        share = _share_named(row, below)
        if share < 0.75:
            continue
        if not _all_labels(row) or _recurs(row, [each for each in below if each != row]):
            break
        signs = (
            numbers[position] - numbers[first] > position - first,  # an empty row lies between them
            _heads_values(row, below),
            known_headers(row, {}) > known_headers(title, {}),
            any(re.search(r"\d{4}|:$", cell) for cell in title),
        )
        return position if has_content(row) or share > _share_named(title, below) or sum(signs) > 1 else first
    return first


def _all_labels(row: list[str]) -> bool:
    return not any(_VALUE.fullmatch(cell) or len(cell) > 40 or cell.endswith((".", "?", "!")) for cell in row)


def _heads_values(row: list[str], below: list[list[str]]) -> bool:
    """Tell whether one of the row's labels has only numbers or dates below it."""
    columns = ([each[i] for each in below if any(each[i : i + 1])] for i, cell in enumerate(row) if cell)
    return any(column and all(map(_VALUE.fullmatch, column)) for column in columns)


def _recurs(row: list[str], others: list[list[str]]) -> bool:
    """Tell whether a cell is found again in its column, as data is."""
    return any(cell and cell == other for each in others for cell, other in zip(row, each, strict=False))


def _guess(top: list[list[str]], stated: Mapping[str, str]) -> int:
    """Return the first row that can be a header, unless another plainly is one, by the names in it."""
    wanted = {loose(header) for header in stated.values()} - {""}
    known = [(len(wanted & set(map(loose, row))), known_headers(row, stated)) for row in top]
    named = max(range(len(top)), key=lambda i: (known[i], sum(map(bool, top[i])) if known[i][1] else 0, -i))
    first = next((i for i, row in enumerate(top) if _all_names(row) and _share_named(row, top[i + 1 :]) >= 0.75), None)
    if first is None:
        return named
    if known[named] <= known[first]:
        return first
    row, count, below = top[named], known[named][1], top[named + 1 :]
    if known[named][0] > known[first][0]:
        return named
    if named < first:
        return named if count > 1 or (_all_names(row) and _share_named(row, below) >= 0.5) else first
    filled = sum(map(bool, row))
    plain = count > filled / 2 or (count > 1 and filled > sum(map(bool, top[first])))
    recurs = _recurs(row[1:], [each[1:] for each in top if each != row])
    return named if plain and _all_names(row) and not recurs else first


def _all_names(row: list[str]) -> bool:
    """Tell whether a row can be a header. A wide table may have a few years or numbers among its names."""
    values = sum(bool(_VALUE.fullmatch(cell)) for cell in row)
    return values <= sum(map(bool, row)) // 4


def _share_named(row: list[str], below: list[list[str]]) -> float:
    """Return the share of the columns in steady use below that the row names. An index column needs no name."""
    filled = Counter(index for cells in below for index, cell in enumerate(cells) if cell)
    used = {index for index, count in filled.items() if count >= max(min(2, len(below)), len(below) / 4)}
    named = {index for index, cell in enumerate(row) if cell}
    return len(used & (named | {0})) / len(used) if used else 0.0


def _texts(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]
