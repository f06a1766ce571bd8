"""Splits an answer into the words and numbers that are compared."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.scorers import numbers
from benchmarks.scorers.characters import folded, plain

_DOTLESS = "\u0131"  # the Turkish i without a dot
_ARTICLES = {"a", "an", "the"}
_CURRENCY = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c) == "Sc")
_LETTER = rf"[^\x00-@\[-`{{-\x7f{_CURRENCY}]"  # unlike \w, it takes combining marks
_ALNUM = rf"(?:{_LETTER}|\d)"
_END = rf"(?!{_ALNUM})"
# A number's digits, as in 1 1/2, 12 000, .5, 1,200.50, 10:30 or 1e-3.
_DIGITS = r"""
    (?: \d+[ ]\d/\d(?![\d/]) | (?:[1-9]\d?|[1-9]\d\d(?=[ ]0))(?:[ ]\d{3})+(?![\d-])(?:[.,]\d+)?
      | (?<![\w.])\.\d+ | \d+ )
    (?: (?:[.,:/]|--?|\^-?|e[-+]?)\d+ | '\d{3} )*
"""
# One term: a code that starts with a digit (4x4, 1990s), a number with its sign, currency and unit, or a word.
_TERM = re.compile(
    rf"""
    (?P<code> (?!\d+e\d+{_END}) \d+ (?: {_LETTER}+\d{_ALNUM}*(?:-{_ALNUM}+)*
        | a{_END}(?!\.m) | (?<=\d{{3}}0)'?s{_END} ) )
    | (?: (?<![=-])(?<!<\w)(?<!<\w\w) (?P<bound>[<>]=?) [ ]? )?
      (?P<minus> (?<![\w%)-])- | \b(?:minus|negative)[ ] )?
      (?: (?:\bUS)? (?P<before> [{_CURRENCY}] | \b(?:usd|eur|gbp|jpy|inr) | (?<![\w%])%(?=\d) ) [ ]? (?P<owed>-)? )?
      (?P<version> \bv(?=\d+\.\d) )?
      (?P<digits> {_DIGITS} ) (?: (?:st|nd|rd|th){_END} )?
      (?: (?P<thousands>k){_END} | [ ]*(?P<power>{"|".join(numbers.POWERS)}){_END} )?
      (?: [ ]*(?P<after> [%{_CURRENCY}](?!\d) | (?:{"|".join(filter(str.isalpha, numbers.SIGNS))}){_END} )
        | (?: [ ]+|- )? (?: degrees?[ ] )? (?P<unit>{"|".join(numbers.UNITS)}) {_END}(?![-'./]{_LETTER}|[+\#]) )?
    | (?P<word>
        (?: (?<![\w.)])\. )? {_LETTER}
        (?: {_ALNUM} | [-'._&@/](?={_LETTER}) | [-_](?=\d) | (?<=\d)[.:/](?=\d) )*
        (?: (?:\+\+|\#)(?!{_LETTER})\d* | \+{_END} | (?-i:(?<=\b[A-Z])|(?<=\bAB))-(?!{_ALNUM}|-) )?
      | [{_CURRENCY}] )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER_WORDS = re.compile(
    rf"(?<![\w'-])(?:(?P<tens>{'|'.join(word for word in numbers.WORDS if word.endswith('ty'))})[- ])?"
    rf"(?(tens)(?=one|two|three|four|five|six|seven|eight|nine))(?P<rest>{'|'.join(numbers.WORDS)})(?![\w'])",
    re.IGNORECASE | re.ASCII,
)
# Each gives one spelling to a time, date or amount that has several, before the text is split.
_REWRITES = tuple(
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"(?<=\d{4}-\d\d-\d\d)T(?=\d)", " "),
        (r"(?<![\d:.])(\d\d?):00(?![\d:])", r"\1"),
        (r"(?<=\d)\(([a-z])\)", r"\1"),  # 401(k)
        (r"\b((?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \d\d?) (?=\d{3}\b)", r"\1, "),
        (r"(?<=\d)(?::00)? ?([ap])\.?m\b", r" \1m"),
        (r"(?<=\d)(?<!\b0),(?=(?:19|20)\d\d\b)", ", "),  # May 7,2023
        (r"\bper cent\b", "percent"),
        (rf"([{_CURRENCY}]\d[\d.,]*)m\b", r"\1 million"),
        (rf"(?<=\d)%?-[{_CURRENCY}]?(?=\d)", "-"),
    )
)
_LETTER_A = re.compile(r"(?<=[a-z] )A\b|(?<=\w )[Aa](?=[.,;:!?)]|$)")  # as in Plan A, which is no article
_SPACED_RANGE = re.compile(rf"(?<=\d)%? (?:-|to) [{_CURRENCY}]?(?=-?\d)", re.IGNORECASE)
# A number after a name, as in Python 3.10, is not a quantity. A sentence's first word only looks like a name.
_NAMED = re.compile(
    r"(?:\b(?i:version|release|section|chapter|clause)|"
    r"\b(?!(?:About|Around|Roughly|Approximately|Exactly|Nearly|Only|Just|Over|Under|At|By|The|For|From|To|Is|Was"
    r"|Paid|Pay|Spent|Costs?|Price|Total|\w+ed) )[a-z]?[A-Z]\w*) $"
)


@dataclass(frozen=True)
class Term:
    text: str  # the same for all terms that can agree
    spelling: str = ""
    number: bool = False  # or a code with a digit in it
    unit: str = ""
    version: bool = False  # its last zero counts

    def agrees(self, other: "Term") -> bool:
        if self.text != other.text or (self.unit and other.unit and self.unit != other.unit):
            return False
        if self.version or other.version:
            return self.spelling == other.spelling
        return not any({a, b} == {"i", _DOTLESS} for a, b in zip(self.spelling, other.spelling, strict=False))


def terms_of(answer: str, expected: str) -> tuple[list[Term], list[Term]]:
    """Split both texts. `10 to 20` is one term only if a range is expected: "it rose from 10 to 20" does say 20."""
    ranges = any(re.fullmatch(r"-?[\d.:/]+--?[\d.:/]+", term.text) for term in _terms(expected, ranges=True))
    return _terms(answer, ranges), _terms(expected, ranges)


def _terms(text: str, ranges: bool = False) -> list[Term]:
    """Return a text's terms, with no punctuation, and no articles unless there is nothing else."""
    prepared = _NUMBER_WORDS.sub(_in_digits, plain(text))
    for pattern, replacement in _REWRITES:
        prepared = pattern.sub(replacement, prepared)
    prepared = _SPACED_RANGE.sub("-", prepared) if ranges else prepared
    found = [(term, match) for match in _TERM.finditer(prepared) for term in _read(match)]
    kept = [term for term, match in found if term.text not in _ARTICLES or _LETTER_A.match(prepared, match.start())]
    return kept or [term for term, _ in found] or [Term(each) for each in text.split()]


def _in_digits(match: re.Match[str]) -> str:
    """Write a number word in digits. A lone "one" is as often a pronoun, so it stays unless it counts something."""
    value = sum(numbers.WORDS[word.lower()] for word in match.groups() if word)
    following = match.string[match.end() : match.end() + 20].lower().split()[:1]
    counts = any(word.rstrip(".,") in {*numbers.POWERS, *numbers.UNITS, *numbers.SIGNS} for word in following)
    return match[0] if value == 1 and not counts else str(value)


def _read(match: re.Match[str]) -> Iterator[Term]:
    if not match["digits"]:
        yield _word(match[0])
    elif numbers.is_list(match["digits"]):
        yield from _terms(match[0].replace(",", ", "))
    else:
        unit = numbers.UNITS.get((match["unit"] or "").casefold(), "")
        yield _number(match, unit)
        if unit:
            yield Term(unit)


def _word(written: str) -> Term:
    spelling = folded(re.sub(r"(?<=\D)[-'._&@/](?=.)|(?<=\d)[-'._&@/](?=\D)", "", written))
    text = spelling.lower().replace(_DOTLESS, "i")
    return Term("1") if text == "one" else Term(text, spelling, number=bool(re.search(r"\d", text)))


def _number(match: re.Match[str], unit: str) -> Term:
    digits, sign = match["digits"].lower(), (match["before"] or match["after"] or "").casefold()
    unit = numbers.SIGNS.get(sign, sign) or unit
    power = 3 if match["thousands"] else numbers.POWERS.get((match["power"] or "").casefold(), 0)
    minus = "-" if match["minus"] or match["owed"] else ""
    text = (match["bound"] or "") + minus + numbers.canonical(digits, power)
    spelling = digits if re.fullmatch(r"\d+\.\d*[1-9]0+", digits) and not power else text
    named = match["version"] or _NAMED.search(match.string, max(match.start() - 40, 0), match.start())
    return Term(text, spelling, number=True, unit=unit, version=bool(named and not unit and "." in text))
