"""One spelling for characters that mean the same, in any script."""

import re
import unicodedata
from functools import cache

from benchmarks.scorers.matching import spaced

# Readers of Hebrew and Arabic do without these. Marks in other scripts, and hamza, tell words apart.
_OPTIONAL = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew points and cantillation
    "\u0610-\u061a\u0640\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed"  # Arabic vowels, signs and stretching
    "\ufe00-\ufe0f]"  # variation selectors
)
_SAME = {
    "\u2212": "-",  # minus sign
    "\u2014": " ",  # em dash
    "\u200b": " ",  # zero-width space
    "\u2044": "/",  # fraction slash
    "\u066a": "%",  # Arabic percent sign
    "\u066b": ".",  # Arabic decimal separator
    "\u066c": ",",  # Arabic thousands separator
    "\u0671": "\u0627",  # alef wasla
    "\u266f": "#",  # sharp
    "\u2030": " permille ",
    "≤": "<=",
    "≥": ">=",
    "°": " ",
} | dict.fromkeys("\u2018\u2019\u02bc\u05f3\u05f4", "'")
# NFKC alone would make 10² into 102 and 1½ into 11/2, and lose the space that only groups digits.
_POWER = re.compile(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])")
_MIXED_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_GROUPING_SPACE = re.compile(r"(?<!\d)\d{1,3}(?:[\u00a0\u2009\u202f]\d{3})+(?!\d)")


def plain(text: str) -> str:
    """Rewrite with ASCII digits and punctuation, no optional marks, and spaces around symbols. Case is kept."""
    text = _GROUPING_SPACE.sub(lambda found: "".join(found[0].split()), text)
    text = unicodedata.normalize("NFKC", _MIXED_FRACTION.sub(" ", _POWER.sub("^", text)))
    return spaced("".join(map(_plain, _OPTIONAL.sub("", text))))


@cache
def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace():
        return "\n" if character == "\n" else " "
    if character.isascii() or character in _SAME:
        return _SAME.get(character, character)
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category.startswith("P"):
        return "-" if category == "Pd" else ";"
    if category.startswith("S") and category != "Sc":
        return f" {character} "
    return "" if category == "Cf" else character


def folded(word: str) -> str:
    """Lower the case of all but I, which is the capital of i in English and of the dotless i in Turkish."""
    return "I".join(part.casefold().replace("i\u0307", "i") for part in word.split("I"))
