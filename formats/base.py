"""Defines what a format must do, and the options that a person can give it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from formats.records import Contents, DataError
from formats.source import File
from mstar_runtime.masking import SECRETS

DATE_ORDERS = ("day-first", "month-first", "year-first")
QUOTES = ("enclose", "text")
USERS = ("one", "many")


@dataclass(frozen=True)
class Options:
    """What a person can say about files that do not speak for themselves."""

    format: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)  # "field" or "table:field", to a header or to nothing
    dates: str = ""  # one of DATE_ORDERS
    encoding: str = ""
    scorer: str = ""
    subset: str = ""  # a benchmark's theme, scale, field or test split
    adversarial: bool = False  # LoCoMo's category 5
    header_rows: Mapping[str, int] = field(default_factory=dict)  # a table's name, or "" for all, to a row's number
    quotes: str = ""  # one of QUOTES
    zones: Mapping[str, str] = field(default_factory=dict)  # a zone's short name, to -06:00 or America/Chicago
    mask: str = SECRETS
    users: str = ""  # one of USERS: whether a log's records that name no user are one person's
    held: Mapping[str, dict[str, str]] = field(default_factory=dict)  # in an append: scope, to id, to text
    remembered: Mapping[str, list[str]] = field(default_factory=dict)  # in an append: a header, to its earlier fields

    def header_row(self, table: str) -> int:
        """Return the number of the row that was chosen as the table's header, or 0."""
        return self.header_rows.get(table, self.header_rows.get("", 0))


def header_rows_of(entries: Iterable[str]) -> dict[str, int]:
    """Parse entries of the form N or TABLE:N."""
    rows = {}
    for entry in entries:
        table, _, number = entry.rpartition(":")
        if not re.fullmatch(r"[1-9][0-9]{0,8}", number):
            raise DataError(f"A header row is a number from 1, as in 3 or notes.csv:3, and not {entry[:60]!r}.")
        rows[table] = int(number)
    return rows


class Format(Protocol):
    def recognises(self, files: Sequence[File]) -> bool: ...

    def read(self, files: Sequence[File], options: Options) -> Contents:
        """Read the files, or raise DataError with the place and the cause."""


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turn a record of the wrong shape into a DataError that names its place."""
    try:
        yield
    except KeyError as error:
        raise DataError(f"{place}: {error} is missing.") from None
    except (AttributeError, IndexError, OverflowError, RecursionError, TypeError, ValueError) as error:
        cause = str(error) if type(error) is ValueError else f"it does not have the expected shape ({error})"
        raise DataError(f"{place}: {cause}.") from None


def chosen_subset(options: Options, offered: Sequence[str], kind: str) -> str:
    matches = [name for name in offered if name.lower() == options.subset.lower()]
    if options.subset and not matches:
        raise DataError(f"There is no {kind} {options.subset!r} in these files. Choose one of: {', '.join(offered)}.")
    return matches[0] if matches else ""
