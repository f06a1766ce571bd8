"""A table, whichever kind of file it came in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from formats.records import DataError

MAX_ROWS = 5_000_000  # with the header


@dataclass(frozen=True)
class Table:
    name: str
    unit: str  # line, row or record
    headers: tuple[str, ...]
    rows: list[tuple[int, dict[str, Any]]]
    header_row: int = 0  # its number, where the table has such a row
    top: tuple[tuple[int, str], ...] = ()  # the rows that could be chosen for it, with their numbers
    warnings: tuple[str, ...] = ()
    carried: frozenset[tuple[int, str]] = frozenset()  # cells filled from a merged one above, by row and header
    hidden: bool = False  # a sheet that is not read
    remembered: Mapping[str, list[str]] = field(default_factory=dict)  # as in Options

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"


def check_rows(name: str, count: int) -> None:
    if count > MAX_ROWS:
        raise too_many_rows(name)


def too_many_rows(name: str) -> DataError:
    return DataError(f"{name} has more than {MAX_ROWS:,} rows, which is the limit. Load a part of it.")
