"""Writes a sheet's numbers and dates as its formats show them."""

import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|d+|m+|y+|.', re.IGNORECASE)
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_UNFORMATTED = ("id", "scope", "evidence", "time", "date")
_WIDE = Context(prec=1_000, rounding=ROUND_HALF_UP)


class Shown(str):
    """A cell's text, with the value behind it."""

    value: Any


def for_field(field: str, cell: Any) -> Any:
    """Return the value behind a formatted cell if the field is a time, or a name that must match another cell's."""
    return cell.value if isinstance(cell, Shown) and field in _UNFORMATTED else cell


def as_shown(value: Any, pattern: str) -> Any:
    """Format a value, unless its format adds nothing, depends on the reader's language, or is an exponent."""
    text = None
    if isinstance(value, datetime):
        text = _date(value, _sections(pattern)[0])
    elif type(value) in (int, float) and pattern != "General":
        text = _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), _sections(pattern))
    if not text:
        return value
    shown = Shown(" ".join(text.split()))
    shown.value = value
    return shown


@lru_cache(maxsize=256)
def _sections(pattern: str) -> list[list[str]]:
    """Split a format into its tokens for positive numbers, for negative ones and for zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token[0] == "[":  # a currency, or a colour
        return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)


def _number(number: Decimal, sections: list[list[str]]) -> str | None:
    own_sign = number < 0 and len(sections) > 1
    tokens = sections[1 if own_sign else 0]
    places = [index for index, token in enumerate(tokens) if token in ("0", "#", "?")]
    conditional = any(token[:2] in ("[<", "[>", "[=") for section in sections for token in section)
    if not places or conditional or {"E", "e", "/"} & set(tokens) or not number.is_finite():
        return None
    point = tokens.index(".") if "." in tokens else len(tokens)
    whole, fraction = [i for i in places if i < point], [i for i in places if i > point]
    thousands = tokens[places[-1] :].count(",")
    scaled = abs(number).scaleb(2 * tokens.count("%") - 3 * thousands)
    rounded = scaled.quantize(Decimal(1).scaleb(-len(fraction)), context=_WIDE)
    digits, _, decimals = f"{rounded:f}".partition(".")
    digits = digits.zfill(sum(tokens[i] == "0" for i in whole))
    if whole and "," in tokens[whole[0] : whole[-1]]:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)
    decimals = decimals.rstrip("0").ljust(sum(tokens[i] == "0" for i in fraction), "0")
    parts = ["" if token == "," else _literal(token) for token in tokens]
    for index in reversed(whole[1:]):
        parts[index], digits = digits[-1:], digits[:-1]
    for order, index in enumerate(fraction):
        parts[index] = decimals[order : order + 1]
    if point < len(tokens) and not decimals:
        parts[point] = ""
    parts[whole[0] if whole else point] = digits + ("" if whole else parts[point])
    return ("-" if number < 0 and rounded and not own_sign else "") + "".join(parts)


def _date(moment: datetime, tokens: list[str]) -> str | None:
    """Format a date only if its month is spelt out: 03/04/2026 would say less than 2026-04-03."""
    codes = {token.lower() for token in tokens}
    if not (codes & {"mmm", "mmmm"} and codes & {"yy", "yyyy"}) or "h" in codes:
        return None
    month, day = _MONTHS[moment.month - 1], _DAYS[moment.weekday()]
    parts = {"d": str(moment.day), "dd": f"{moment:%d}", "ddd": day[:3], "dddd": day}
    parts |= {"mmm": month[:3], "mmmm": month, "yy": f"{moment:%y}", "yyyy": str(moment.year)}
    return "".join(parts.get(token.lower()) or _literal(token) for token in tokens)
