"""When two names are the same to a reader."""

import re
import unicodedata
from collections.abc import Iterable

# The Hangul fillers are letters that show as nothing. Folding a dotted capital I leaves a second dot.
_UNSEEN = re.compile("[\u115f\u1160]|(?<=i)\u0307")


def is_among(name: str, others: Iterable[str]) -> bool:
    return _folded(name) in map(_folded, others)


def _folded(name: str) -> str:
    caseless = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())
    return "".join(each for each in _UNSEEN.sub("", caseless) if unicodedata.category(each) != "Cf")
