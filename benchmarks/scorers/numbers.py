"""One spelling for each number, and for the units that tell equal numbers apart."""

import re
from decimal import Context, Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12, "万": 4, "億": 8, "亿": 8}


def _by_spelling(*groups: str) -> dict[str, str]:
    return {spelling: group.split()[0] for group in groups for spelling in group.split()}


# These may be left out, so they are part of the number. A unit is also a word of its own.
SIGNS = _by_spelling(
    "$ usd dollar dollars", "€ eur euro euros", "£ gbp", "¥ jpy yen", "₹ inr rupee rupees", "% percent"
)
UNITS = _by_spelling(
    "mcg \u03bcg ug microgram micrograms",
    "mg milligram milligrams",
    "g gram grams",
    "kg kilo kilos kilogram kilograms",
    "lb lbs",
    "oz ounce ounces",
    "ml millilitre millilitres milliliter milliliters",
    "l litre litres liter liters",
    "mm millimetre millimetres millimeter millimeters",
    "cm centimetre centimetres centimeter centimeters",
    "m metre metres meter meters",
    "km kilometre kilometres kilometer kilometers",
    "ft foot feet",
    "mi mile miles",
    "ms millisecond milliseconds",
    "sec secs second seconds",
    "min mins minute minutes",
    "h hr hrs hour hours",
    "day days",
    "week weeks",
    "month months",
    "year years yr yrs",
    "c celsius",
    "f fahrenheit",
    "cent cents",
    *("am", "pm", "kb", "mb", "gb", "tb", "permille"),
)

_DECIMALS = (  # the first that fits reads the number, so 1,250 has thousands, and 1.250 and 1,25 have decimals
    re.compile(r"(\d*)(?:\.(\d+))?"),
    re.compile(r"([1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[' ]\d{3})+))(?:\.(\d+))?"),
    re.compile(r"(\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
)
_FRACTION = re.compile(r"(?:(\d+) )?(\d)/(\d)")
_EXACT_FRACTIONS = {"1/2", "1/4", "3/4", "1/5", "2/5", "3/5", "4/5", "1/8", "3/8", "5/8", "7/8"}
_LONG_ID = re.compile(r"(?=(?:-?\d){9})\d+(?:-\d+){2,}|\d{3}-\d{4}(?<!00)")  # no date or range, but a telephone number

_SCALES = {word: 10 ** POWERS[word] for word in ("hundred", "thousand", "million", "billion", "trillion")}
_ONES = "|".join(_SMALL.split()[1:10])
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_ONES}))?|{_SMALL.replace(' ', '|')})\b"
_BELOW_1000 = rf"(?:(?:a|{_BELOW_100})[- ]hundred\b(?:(?: and)?[- ]{_BELOW_100})?|{_BELOW_100})"
_LARGE = r"[- ](?:thousand|million|billion|trillion)\b"
_SPELT = re.compile(
    rf"\b(?:(?:a|{_BELOW_1000}){_LARGE}(?: {_BELOW_1000}{_LARGE})*(?:(?: and)? {_BELOW_1000})?|{_BELOW_1000})",
    re.IGNORECASE | re.ASCII,
)
_PRONOUN = re.compile(r"\b(no|any|some|every|each|which|this|that|the)[- ]one\b(?!-)(?= ?(\w*))", re.IGNORECASE)


def with_digits(text: str) -> str:
    """Write "two hundred fifty" as 250, and keep the pronoun in "no one" from reading as 1."""
    return _PRONOUN.sub(_as_one_word, _SPELT.sub(_in_digits, text))


def _as_one_word(match: re.Match[str]) -> str:
    counts = match[2].casefold() in UNITS.keys() | SIGNS.keys()
    return match[0] if counts else f"{match[1]}one"


def _in_digits(match: re.Match[str]) -> str:
    words = re.split("[- ]", match[0].lower())
    if not _SCALES.keys() & words:
        return match[0]
    total = group = 0
    for word in words:
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            group += WORDS.get(word, 0)
    return str(total + group)


def is_list(written: str) -> bool:
    """Tell whether the commas part several numbers, as in 1,2,3."""
    return bool(re.fullmatch(r"[\d.]+(?:,[\d.]+)+", written)) and _decimal(written) is None


def canonical(written: str, power: int = 0) -> str:
    """Return a number's one spelling. A time, date, range, ratio or version stays whole, with its parts in order."""
    if _LONG_ID.fullmatch(written):
        return written.replace("-", "")
    return "".join(_part(part, power) if part[-1:].isdigit() else part for part in re.split("([-:^])", written))


def _part(written: str, power: int) -> str:
    if (fraction := _FRACTION.fullmatch(written)) and written[-3:] in _EXACT_FRACTIONS:
        written = f"{fraction[1] or ''}{str(int(fraction[2]) / int(fraction[3]))[1:]}"
    if "/" in written:
        return "/".join(_part(part, 0) for part in written.split("/"))
    if re.fullmatch(r"0\d{2,}", written) or (value := _decimal(written)) is None:  # a postcode, or a version
        return written
    exact = Context(prec=len(written) + 1)
    return f"{value.scaleb(power, exact).normalize(exact):f}"


def _decimal(written: str) -> Decimal | None:
    found = next(filter(None, (form.fullmatch(written) for form in _DECIMALS)), None)
    return None if found is None else Decimal(re.sub(r"\D", "", found[1]) + f".{found[2] or 0}")
