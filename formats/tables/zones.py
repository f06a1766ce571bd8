"""Finds time zones by their short names, their IANA names and their offsets."""

import re
from collections.abc import Mapping
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from formats.records import Unclear

# Hours east of UTC. A name in wide use for several zones, such as CST, BST, IST or AST, is asked about.
_HOURS = {
    "UTC": 0,
    "GMT": 0,
    "UT": 0,
    "Z": 0,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SAST": 2,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AWST": 8,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
}
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-]?)(\d{1,2})(?::?([0-5]\d))?", re.IGNORECASE)
_PLACE = re.compile(r"(?<=[\s(\[])([A-Za-z]+/[A-Za-z][\w+/-]{1,40})[)\]]?$")

Stated = tuple[tuple[str, tzinfo], ...]  # zones' names in capitals, with what a person said of them


class UnknownZone(Exception):
    """A zone that is unknown or ambiguous. Its argument is the name."""


def with_plain_offset(text: str) -> str:
    """Rewrite GMT+2 as +2. People mean two hours ahead, but dateutil reads it as POSIX does, two hours behind."""
    text = re.sub(r"(?<![a-z])(?:GMT|UTC?)\s*(?=[+-]\d)", " ", text.replace("\N{MINUS SIGN}", "-"), flags=re.IGNORECASE)
    return re.sub(r"(\d:\d\d(?:\.\d+)?\s*(?:[AP]M)?\s*[+-][\d:]+)\s*(?:\(.*\)|\[.*\]|[A-Z]{2,5})$", r"\1", text)


def without_place(text: str) -> tuple[str, str]:
    """Return the time, and the name such as Europe/Berlin that ends it, if one does."""
    found = _PLACE.search(text)
    return (text[: found.start()].rstrip(" (["), found[1]) if found else (text, "")


def zone_of(stated: Stated, name: str | None, seconds: int | None = None) -> tzinfo | None:
    """Return the zone for the name and the offset that dateutil found, or raise UnknownZone."""
    if name is None:
        return None if seconds is None else timezone(timedelta(seconds=seconds))
    if zone := dict(stated).get(name.upper()):
        return zone
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()]))
    if zone := _place(name):
        return zone
    raise UnknownZone(name)


def stated_zones(zones: Mapping[str, str]) -> Stated:
    stated = []
    for name, answer in zones.items():
        if not (zone := _offset(answer.strip()) or _place(answer.strip())):
            cause = f"{answer[:40]!r} is neither an offset from UTC nor a zone such as Europe/Berlin."
            raise Unclear(
                cause, "Give such a name, or hours and minutes with their sign", "zone", f"{name}=-06:00", [name]
            )
        stated.append((name.strip().upper(), zone))
    return tuple(stated)


def _offset(text: str) -> tzinfo | None:
    found = _OFFSET.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    if not found or int(found[2]) > 14:
        return None
    return timezone((-1 if found[1] == "-" else 1) * timedelta(hours=int(found[2]), minutes=int(found[3] or 0)))


def _place(name: str) -> tzinfo | None:
    key = _places().get(name.lower()) if "/" in name else None
    return ZoneInfo(key) if key else None


@cache
def _places() -> dict[str, str]:
    return {key.lower(): key for key in available_timezones()}
