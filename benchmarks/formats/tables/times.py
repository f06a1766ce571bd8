"""Dates and times, in the spellings that people and spreadsheets use."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from dateutil import parser

from benchmarks.records import DataError

_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})(?![\d:])")
_EAST_ASIAN = re.compile(r"(\d{4})\s*[年년]\s*(\d{1,2})\s*[月월]\s*(\d{1,2})\s*[日일]?")
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}
_EXCEL_EPOCH = datetime(1899, 12, 30)


def day_comes_first(cells: Iterable[tuple[str, Any]], stated: str) -> bool:
    """One date such as 25/03/2026 settles them all. `cells` are places with their values."""
    if stated:
        return stated == "day-first"
    dates = [(place, m) for place, value in cells if isinstance(value, str) and (m := _NUMERIC.search(value))]
    day_first, month_first = ([(p, m[0]) for p, m in dates if int(m[side]) > 12] for side in (1, 2))
    if day_first and month_first:
        first, second = day_first[0], month_first[0]
        raise DataError(
            f"{first[0]} has the day first ({first[1]}), but {second[0]} has the month first ({second[1]})."
        )
    doubtful = [(place, found[0]) for place, found in dates if int(found[1]) != int(found[2])]
    if doubtful and not (day_first or month_first):
        raise DataError(
            f"{doubtful[0][0]}: {doubtful[0][1]} could have the day or the month first, and no other date settles it. "
            "Choose the order of dates: --dates day-first or --dates month-first."
        )
    return bool(day_first)


def parse_time(value: Any, *, day_first: bool) -> datetime:
    """A time with a zone is moved to UTC. Raises ValueError."""
    try:
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        else:
            moment = _from_text(str(value).strip(), day_first)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, ArithmeticError, OSError):
        raise ValueError(f"{str(value)[:60]!r} is not a date. Write it like 2026-03-02 or 2026-03-02 14:30") from None


@lru_cache(maxsize=4_096)
def _from_text(text: str, day_first: bool) -> datetime:
    if len(text) > 100:
        raise ValueError
    if re.fullmatch(r"\d+([.,]\d+)?", text) and not re.fullmatch(r"(19|20)\d\d(\d{4}(\d{6})?)?", text):
        return _from_number(float(text.replace(",", ".")))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = _EAST_ASIAN.sub(r"\1-\2-\3 ", text)
    if found := _NUMERIC.search(text):  # dateutil would silently swap a day and month that do not fit
        day, month = (found[1], found[2]) if day_first else (found[2], found[1])
        year = int(found[3]) + (0 if len(found[3]) == 4 else 2000 if int(found[3]) < 70 else 1900)
        text = text.replace(found[0], date(year, int(month), int(day)).isoformat())
    zones = {name: hours * 3_600 for name, hours in _ZONES.items()}
    with warnings.catch_warnings(action="ignore"):
        moment = parser.parse(text, default=datetime(1, 1, 1), tzinfos=zones)
    if moment.year == 1:
        raise ValueError
    return moment


def _from_number(number: float) -> datetime:
    if 10_000 < number < 100_000:  # a spreadsheet's count of days
        return _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
    if number < 1e8:
        raise ValueError
    while number > 1e11:  # milliseconds or finer
        number /= 1_000
    return datetime.fromtimestamp(number, UTC)
