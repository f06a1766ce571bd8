"""Parses dates and times, in the spellings that people and spreadsheets use."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

from dateutil import parser

from formats.records import DataError, Unclear
from formats.tables.zones import Stated, UnknownZone, stated_zones, with_plain_offset, without_place, zone_of

_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})(?![\d:])")
_EAST_ASIAN = re.compile(r"(\d{4})\s*[年년]\s*(\d{1,2})\s*[月월]\s*(\d{1,2})\s*[日일]?")
_TIME_OF_DAY = re.compile(
    r"\d{1,2}((:\d\d){1,2}(\.\d+)?|(?= ?[ap]\.?m))\s*([ap]\.?m\.?)?\s*([a-z]{1,5})?\s*([+-][\d:]+)?", re.IGNORECASE
)
# 20260302, then any of hours, minutes, seconds and milliseconds. Ten digits that begin with 19 are Unix time.
_COMPACT = re.compile(r"((?:19|20)\d{6}(?:\d{4}|\d{6}|\d{9})?|20\d{8})(?:[.,](\d+))?(Z|[+-]\d\d:?\d\d)?")
_UNIX_TIMES = (315_532_800, 2**31)  # 1980 to 2038. Other numbers are more likely dates with no separators.
_EXCEL_EPOCH = datetime(1899, 12, 30)


@dataclass(frozen=True)
class Spelling:
    """How one dataset writes its times."""

    day_first: bool = False
    year_first: bool = False  # where the year has two digits
    zones: Stated = ()


def spelling_of(cells: list[tuple[str, Any]], order: str, zones: Mapping[str, str]) -> Spelling:
    """Work out how these cells, each a place and a value, write times. Raise Unclear where they leave it open."""
    texts = [(place, value) for place, value in cells if isinstance(value, str)]
    dates = [(place, found) for place, value in texts if (found := _NUMERIC.search(value))]
    year_first = order == "year-first" or (not order and _year_comes_first(dates))
    rest = [(place, found[0]) for place, found in dates if not year_first or len(found[3]) == 4]
    spelling = Spelling(day_comes_first(rest, "" if year_first else order), year_first, stated_zones(zones))
    unknown: dict[str, str] = {}
    for place, value in texts:
        if re.search("[A-Z]{2}", value) or without_place(value.strip())[1]:
            try:
                _from_text(value.strip(), spelling)
            except UnknownZone as zone:
                unknown.setdefault(zone.args[0], place)
            except (ValueError, ArithmeticError, OSError):
                continue  # its row will say so
    if unknown:
        first, *others = unknown
        also = f" The same goes for {', '.join(others[:20])}." if others else ""
        cause = f"{unknown[first]}: the zone {first} is unknown, or names more than one.{also}"
        raise Unclear(
            cause,
            "Give each zone's offset from UTC, or a name such as Europe/Berlin",
            "zone",
            f"{first}=+HH:MM",
            list(unknown)[:21],
        )
    return spelling


def _year_comes_first(dates: list[tuple[str, re.Match[str]]]) -> bool:
    """Tell whether dates such as 26-03-02 begin with the year, or raise Unclear.

    With dashes, ask unless the dates lie closer together with the year last. With slashes or dots the year is nearly
    always last, so ask only where that gives odd years.
    """
    if not dates or not all(len(found[1]) == len(found[3]) == 2 and int(found[2]) <= 12 for _, found in dates):
        return False
    firsts, lasts = ([int(found[side]) for _, found in dates] for side in (1, 3))
    if not all(1 <= last <= 31 for last in lasts):
        return False
    if not all(1 <= first <= 31 for first in firsts):
        return True
    place, found = dates[0]
    closer = (max(lasts) - min(lasts)) - (max(firsts) - min(firsts))
    doubtful = closer >= 0 if "-" in found[0] else closer > 0 and _are_odd_years(firsts, lasts)
    if firsts != lasts and doubtful:
        cause = f"{place}: in {found[0]}, the year could be the first part or the last."
        raise Unclear(cause, "Say which part comes first", "dates", "year-first, day-first or month-first")
    return False


def _are_odd_years(days: list[int], years: list[int]) -> bool:
    """Tell whether the years are yet to come, or are old or far apart while the day hardly moves."""
    if 2000 + max(years) > datetime.now(UTC).year + 1:
        return True
    return max(days) - min(days) <= 1 and (max(years) - min(years) > 2 or min(years) < 15)


def is_time_of_day(text: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(without_place(text)[0]))


def day_comes_first(cells: Iterable[tuple[str, Any]], stated: str) -> bool:
    """Tell whether these cells, each a place and a value, put the day first. One such as 25/03/2026 settles all."""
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
        place, written = doubtful[0]
        cause = f"{place}: {written} could have the day or the month first, and no other date settles it."
        raise Unclear(cause, "Say which comes first", "dates", "day-first or month-first")
    return bool(day_first)


def parse_time(value: Any, *, day_first: bool) -> datetime:
    """Parse a time, or raise ValueError. One with a zone is moved to UTC."""
    return read_time(value, Spelling(day_first))[0]


def read_time(value: Any, spelling: Spelling) -> tuple[datetime, int | None]:
    """Return a time in UTC, and its zone's minutes east of UTC unless those are none. Raise ValueError for no time."""
    try:
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        else:
            moment = _from_text(str(value).strip(), spelling)
        offset = moment.utcoffset() or timedelta()
        return moment.replace(tzinfo=None) - offset, offset // timedelta(minutes=1) or None
    except UnknownZone as zone:
        raise ValueError(f"the zone {zone} is unknown, or names more than one") from None
    except (ValueError, ArithmeticError, OSError):
        raise ValueError(f"{str(value)[:60]!r} is not a date. Write it like 2026-03-02 or 2026-03-02 14:30") from None


@lru_cache(maxsize=4_096)
def _from_text(text: str, spelling: Spelling) -> datetime:
    if len(text) > 100:
        raise ValueError
    clock, place = without_place(text)
    if place:
        moment = _from_text(clock, spelling)
        return moment if moment.tzinfo else moment.replace(tzinfo=zone_of(spelling.zones, place))
    if found := _COMPACT.fullmatch(text):
        digits = found[1].ljust(14, "0")
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:14]}.{digits[14:] or found[2] or 0}{found[3] or ''}")
    if re.fullmatch(r"\d+([.,]\d+)?", text) and not re.fullmatch(r"(19|20)\d\d", text):
        return _from_number(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = _EAST_ASIAN.sub(r"\1-\2-\3 ", text)
    if found := _NUMERIC.search(text):  # dateutil would silently swap a day and month that do not fit
        day, month, year = (found[1], found[2], found[3]) if spelling.day_first else (found[2], found[1], found[3])
        if spelling.year_first and len(year) == 2:
            year, month, day = found.groups()
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        text = text.replace(found[0], date(century + int(year), int(month), int(day)).isoformat())
    moment = parser.parse(with_plain_offset(text), default=datetime(1, 1, 1), tzinfos=partial(zone_of, spelling.zones))
    if moment.year == 1:
        raise ValueError
    return moment


def _from_number(text: str) -> datetime:
    if text.startswith("0"):
        raise ValueError
    number = float(text.replace(",", "."))
    if 10_000 < number < 60_000:  # a spreadsheet's count of days
        return _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
    while number > 1e11:  # milliseconds or finer
        number /= 1_000
    if not _UNIX_TIMES[0] <= number < _UNIX_TIMES[1]:
        raise ValueError
    return datetime.fromtimestamp(number, UTC)
