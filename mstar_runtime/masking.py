"""Replaces credentials and card numbers in text, and on request e-mail addresses and phone numbers.

redact-secret knows the vendors' keys, private keys, tokens, addresses with a password and assignments. The patterns
here add what it passes over in conversation. Masking a masked text changes nothing.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import redact_secret

from .chat import Message

NONE, SECRETS, PERSONAL = LEVELS = ("none", "secrets", "personal")  # each masks more than the one before
CREDENTIAL, CARD, EMAIL, PHONE = "credential", "card number", "e-mail address", "phone number"

_NO_LIMITS = redact_secret.WholeInputLimits(max_input_bytes=sys.maxsize, max_findings=sys.maxsize)
_PLACEHOLDER = re.compile(r"\[(?:credential|card ending \d{4}|e-mail address|phone number)\]")
_ESCAPED_BREAK = re.compile(r'\\[nrt"]')  # in JSON that a tool returned as text
_CODE = re.compile(r"[\w.]*[(\[]|[a-z_.]*(?:password|secret|token|key)[a-z_.]*[)\],;]*$", re.IGNORECASE)
_BARE_KEY = re.compile(r"sk-(?<![\w-]sk-)(?=[\w-]*\d)[\w-]*[^\W_]{20}[\w-]*", re.ASCII)
_PASSWORD = re.compile(
    r"""pass(?:word|wd|code|phrase)\\?["']?                  # the label, perhaps as a key in JSON
    (?:[ ]?[:=][ ]?|(?:[ ]for[ ]\S{1,40})?[ ](?:is|was)(?:[ ]now)?:?[ ])\\?["'`]?
    (?P<value>[^\s"'`\\]{3,200}[^\s"'`\\.,;:)}])""",
    re.IGNORECASE | re.VERBOSE,
)
_MEASURE = re.compile(r"\d+\+?-[a-z]+|\d+-\d+|\d+%", re.IGNORECASE)  # as in "the password is 12-character"
_LINK = re.compile(r"https?://[^\s@?#]*$")  # as in "reset your password: https://..."
_TOLD_SECRET = re.compile(r"\b(?:[Tt]he|[Mm]y|[Oo]ur|[Hh]is|[Hh]er|[Tt]heir) secret: [a-z]+\W*\Z")
_CARD = re.compile(
    r"""[2-6]\d{3}(?:
        (?P<gap>[ .\xa0-]?)\d{4}(?P=gap)\d{4}(?P=gap)\d{4}
        |(?P<wide>[ .\xa0-]?)\d{6}(?P=wide)\d{4,5}          # American Express and Diners Club
    )(?![\w]|-\w|\.\d)""",
    re.ASCII | re.VERBOSE,
)
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}")
_NO_CARD_BEFORE = re.compile(
    r"""(?:(?<!\\)\w|\w-|\d\.|\#                            # it is the end of something longer
    |(?:order|invoice|tracking|ticket|booking|reservation|serial|reference|sku|(?<![a-z])(?:ref|id)|(?-i:[a-z]Id))
     [ _-]?(?:number|no|id)?s?(?:[ ]is|[ ]was)?[\s"'\\:=.\#\[]*
    )\Z""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_CARD_LABEL = re.compile(r"card[ _-]?(?:number|no|id)?s?[\s\"'\\:=.#\[-]*\Z", re.IGNORECASE)
_CARD_CODE = re.compile(r"\bcv[vc]2?(?: (?:code|number))?(?: is)?[ \"'\\:=]+(?P<value>\d{3,4})\b", re.IGNORECASE)
_EMAIL = re.compile(r"(?<![\w.+%\\-])(?:\\[nrt])*(?P<value>[\w.+%-]{1,64}@(?:[a-zA-Z\d-]+\.)+[a-zA-Z]{2,})", re.ASCII)
_PHONE = re.compile(
    r"""(?<![\w+\#.-])(?:
        \+[1-9](?:[ .()-]{0,2}\d){7,14}                     # international
        |(?:1[ .-])?(?:\(\d{3}\)[ ]?|\d{3}[ .-])\d{3}[ .-]\d{4}  # North American
        |\(?0[1-9]\d{0,3}\)?[ ]\d(?:[ ]?\d){5,8}            # national, with a leading 0
    )(?!\w|[.-]\d)""",
    re.ASCII | re.VERBOSE,
)
_LABELLED_PHONE = re.compile(
    r"""(?:phone|mobile|\btel|\bcell)(?:[ _]number)?(?:[ ]is)?[ "'\\:=.]*
    (?!\d{4}-\d\d-\d\d\b)(?P<value>\(?\d(?:[ ().-]{0,2}\d){6,13})\b""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Hit:
    start: int
    end: int
    kind: str
    value: str

    @property
    def placeholder(self) -> str:
        """Return what replaces the value. A card keeps its last four digits, by which people tell cards apart."""
        return f"[card ending {self.value[-4:]}]" if self.kind == CARD else f"[{self.kind}]"


class Masker:
    """Masks at one of LEVELS, and counts what it has masked, by kind."""

    def __init__(self, level: str = SECRETS) -> None:
        if level not in LEVELS:
            raise ValueError(f"`mask` must be secrets, personal or none, not {level!r}.")
        self.level, self.counts = level, Counter[str]()

    def hits(self, text: str, known: Sequence[str] = ()) -> list[Hit]:
        """Find what to mask, in order and with no overlap. `known` are credentials that were found elsewhere."""
        if self.level == NONE:
            return []
        spans = [(*span, CREDENTIAL) for span in _credentials(text)]
        for value in {*known, *(text[start:end] for start, end, _ in spans)}:
            spans += [(*span, CREDENTIAL) for span in _repeats(value, text)]
        spans += [(*span, CARD) for span in _cards(text)]
        if self.level == PERSONAL:
            spans += _contacts(text)
        return _apart(spans, text)

    def apply(self, text: str, hits: Sequence[Hit]) -> str:
        parts, position = [], 0
        for hit in hits:
            parts += [text[position : hit.start], hit.placeholder]
            position = hit.end
            self.counts[hit.kind] += 1
        return "".join([*parts, text[position:]])

    def text(self, text: str, known: Sequence[str] = (), key: str = "") -> str:
        """Mask a text. `key` is the name that it is kept under, such as "password"."""
        if not key:
            return self.apply(text, self.hits(text, known))
        label = f'"{key}": "'
        hits = [hit for hit in self.hits(f'{label}{text}"', known) if hit.start >= len(label)]
        return self.apply(text, [replace(hit, start=hit.start - len(label), end=hit.end - len(label)) for hit in hits])

    def json(self, value: Any, known: Sequence[str] = (), key: str = "") -> Any:
        """Mask each name and value in a JSON structure."""
        if isinstance(value, Mapping):
            return self._mapping(value, known)
        if isinstance(value, list | tuple):
            return [self.json(each, known, key) for each in value]
        if isinstance(value, str | int) and (masked := self.text(str(value), known, key)) != str(value):
            return masked
        return value

    def _mapping(self, given: Mapping[Any, Any], known: Sequence[str]) -> dict[Any, Any]:
        """Mask a mapping. Names that get the same placeholder are numbered, so that no value is lost."""
        masked: dict[Any, Any] = {}
        for position, (name, value) in enumerate(given.items(), 1):
            shown = self.json(name, known)
            masked[f"{shown} {position}" if shown in masked else shown] = self.json(value, known, name)
        return masked

    def message(self, message: Message, known: Sequence[str] = ()) -> Message:
        calls = tuple(replace(call, arguments=self._arguments(call.arguments, known)) for call in message.tool_calls)
        return replace(message, content=self.text(message.content, known), tool_calls=calls)

    def _arguments(self, text: str, known: Sequence[str]) -> str:
        """Mask a call's arguments so that they stay JSON, which a placeholder in place of a number is not."""
        try:
            given = json.loads(text)
        except (ValueError, RecursionError):
            return self.text(text, known)
        masked = self.json(given, known)
        return text if masked == given else json.dumps(masked, ensure_ascii=False)


def forms_of(text: str) -> list[str]:
    """Return each form in which a text may have been stored, beginning with itself."""
    return list(dict.fromkeys(Masker(level).text(text) for level in LEVELS))


def is_masked(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def _credentials(text: str) -> Iterator[tuple[int, int]]:
    for found in redact_secret.scan(text, limits=_NO_LIMITS):
        start, end = found.start, found.end
        if found.type == "contextual_secret" and text[start - 1] not in "\"'":
            if escape := _ESCAPED_BREAK.search(text, start + 1, end):
                end = escape.start()
            if _CODE.match(text, start, end) or _LINK.match(text, start, end):
                continue
            if _TOLD_SECRET.search(text, max(start - 20, 0), end):
                continue
        yield start, end
    yield from (match.span() for match in _BARE_KEY.finditer(text))
    yield from (match.span("value") for match in _CARD_CODE.finditer(text))
    for match in _PASSWORD.finditer(text):
        value = match["value"]
        ordinary = _CODE.match(value) or _MEASURE.fullmatch(value) or _LINK.match(value)
        if re.search(r"\d|\w[!@#$%&*]+\w", value) and not ordinary:
            yield match.span("value")


def _repeats(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Find a credential where it is said again with no label, unless it could be an ordinary word or number."""
    if len(value) < 6 or value.isdecimal() or not re.search(r"\d", value):
        return
    start = text.find(value)
    while start >= 0:
        end = start + len(value)
        if not re.search(r"\w", text[start - 1 : start] + text[end : end + 1], re.ASCII):
            yield start, end
        start = text.find(value, end)


def _cards(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := _CARD.search(text, position):
        digits, before = re.sub(r"\D", "", match[0]), text[max(match.start() - 40, 0) : match.start()]
        position = match.start() + 1
        if not (_ISSUED.fullmatch(digits) and _passes_luhn(digits)):
            continue
        if _CARD_LABEL.search(before) or not _NO_CARD_BEFORE.search(before):
            yield match.span()


def _passes_luhn(digits: str) -> bool:
    doubled = "".join(str(2 * int(digit)) for digit in digits[-2::-2])
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def _contacts(text: str) -> Iterator[tuple[int, int, str]]:
    if "@" in text:
        yield from ((*match.span("value"), EMAIL) for match in _EMAIL.finditer(text))
    yield from ((*match.span(), PHONE) for match in _PHONE.finditer(text))
    yield from ((*match.span("value"), PHONE) for match in _LABELLED_PHONE.finditer(text))


def _apart(spans: list[tuple[int, int, str]], text: str) -> list[Hit]:
    """Join the spans that overlap, and drop those that only find an earlier placeholder again."""
    hits: list[Hit] = []
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if _PLACEHOLDER.match(text, start):
            continue
        if hits and start < hits[-1].end:
            last = hits.pop()
            start, end, kind = last.start, max(last.end, end), last.kind
        hits.append(Hit(start, end, kind, text[start:end]))
    return hits
