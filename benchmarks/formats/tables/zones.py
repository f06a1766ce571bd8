"""Time zones by their short names and their offsets."""

import re
from collections.abc import Mapping

from benchmarks.formats.unclear import Unclear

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


class UnknownZone(Exception):
    """With its name."""


def with_plain_offset(text: str) -> str:
    """dateutil reads GMT+2 as POSIX does, two hours behind. People and browsers mean two hours ahead."""
    text = re.sub(r"(?<![a-z])(?:GMT|UTC?)\s*(?=[+-]\d)", " ", text.replace("\N{MINUS SIGN}", "-"), flags=re.IGNORECASE)
    return re.sub(r"(\d:\d\d(?:\.\d+)?\s*(?:[AP]M)?\s*[+-][\d:]+)\s*(?:\(.*\)|\[.*\]|[A-Z]{2,5})$", r"\1", text)


def offset_of(stated: tuple[tuple[str, int], ...], name: str | None, seconds: int | None) -> int | None:
    """In seconds, from the name and the offset that dateutil found."""
    if name is None:
        return seconds
    if name in (given := dict(stated)):
        return given[name] * 60
    if name.upper() not in _HOURS:
        raise UnknownZone(name)
    return int(_HOURS[name.upper()] * 3_600)


def stated_offsets(zones: Mapping[str, str]) -> tuple[tuple[str, int], ...]:
    offsets = []
    for name, offset in zones.items():
        found = _OFFSET.fullmatch(offset.strip().replace("\N{MINUS SIGN}", "-"))
        if not found or int(found[2]) > 14:
            cause = f"{offset[:40]!r} is not an offset from UTC."
            raise Unclear(cause, "Give hours and minutes with their sign", "zone", f"{name}=-06:00", [name])
        offsets.append(
            (name.strip().upper(), (-1 if found[1] == "-" else 1) * (60 * int(found[2]) + int(found[3] or 0)))
        )
    return tuple(offsets)
