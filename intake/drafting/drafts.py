"""A draft, and how it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from benchmarks.scorers.declining import is_unanswerable
from benchmarks.scorers.matching import split_words
from formats.ids import fingerprint
from formats.records import CaseRecord, Span
from mstar_runtime.chat import Message
from mstar_runtime.contract import on_clock

FACT, REPORTED = "fact", "reported"


@dataclass(frozen=True)
class Quote:
    span: Span
    text: str
    replaced: bool = False  # it gives a value that a later episode changed

    def to_json(self) -> dict[str, Any]:
        stored = {"quote": self.text, "span": [self.span.episode, self.span.start, self.span.end]}
        return {**stored, "replaced": True} if self.replaced else stored


@dataclass(frozen=True)
class Draft:
    case: CaseRecord  # with no evidence, which the quotes give
    kind: str = FACT
    quotes: tuple[Quote, ...] = ()
    key: str = ""  # of the question as it first came, so that it is known again after an edit
    edited_by: str = ""

    @property
    def with_evidence(self) -> CaseRecord:
        """Return the case with the quotes that its answer needs: no replaced one, and none if it has no answer."""
        needed = tuple(quote.span for quote in self.quotes if not quote.replaced)
        return replace(self.case, evidence=() if is_unanswerable(self.case) else needed)

    @property
    def asked_at(self) -> datetime | None:
        return on_clock(self.case.time, self.case.utc_offset)

    def saying(self, question: str, answer: str) -> "Draft":
        messages = (*self.case.messages[:-1], replace(self.case.messages[-1], content=question))
        return replace(self, case=replace(self.case, messages=messages, answer=answer))

    def to_json(self) -> dict[str, Any]:
        case = self.case
        quotes = [quote.to_json() for quote in self.quotes]
        optional = {
            "more": quotes[1:],
            "earlier": [message.to_json() for message in case.messages[:-1]],
            "time": case.time and case.time.isoformat(),
            "extra": dict(case.extra),
            "edited_by": self.edited_by,
        } | {name: getattr(case, name) for name in ("id", "category", "origin")}
        return {
            "scope": case.scope,
            "question": case.question,
            "answer": case.answer,
            "kind": self.kind,
            "key": self.key,
            "utc_offset": case.utc_offset,
            **(quotes[0] if quotes else {}),
            **{name: value for name, value in optional.items() if value},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Draft":
        case = CaseRecord(
            stored["scope"],
            stored.get("id", ""),
            (*map(Message.from_json, stored.get("earlier", ())), Message("user", stored["question"])),
            stored["answer"],
            category=stored.get("category", ""),
            time=datetime.fromisoformat(stored["time"]) if "time" in stored else None,
            extra=stored.get("extra", {}),
            origin=stored.get("origin", ""),
            utc_offset=stored.get("utc_offset"),
        )
        quoted = [stored, *stored.get("more", ())] if "quote" in stored else []
        quotes = tuple(Quote(Span(*each["span"]), each["quote"], "replaced" in each) for each in quoted)
        key = stored.get("key") or key_of(case)
        return cls(case, stored["kind"], quotes, key, stored.get("edited_by", ""))


def key_of(case: CaseRecord) -> str:
    """Return a key for one question in one scope at one time, whatever its capitals and punctuation."""
    return fingerprint(case.scope, " ".join(split_words(case.question)), str(case.time))


def keys_in(stored: list[dict[str, Any]]) -> set[str]:
    return {each.get("closed") or Draft.from_json(each).key for each in stored}
