"""Describes a conversation, whichever log it came from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from formats.records import Unclear
from formats.source import File
from formats.tables.times import Spelling, day_comes_first, read_time
from mstar_runtime.conversation import Turn
from mstar_runtime.text import counted

Record = Mapping[str, Any]
Turns = tuple[Turn, ...]
_BREAK = timedelta(hours=6)


@dataclass(frozen=True)
class Moment:
    time: datetime | None = None
    utc_offset: int | None = None

    @classmethod
    def of(cls, value: Any) -> "Moment":
        if value in (None, "", 0, "0"):
            return cls()
        try:
            return cls(*read_time(value, Spelling(day_comes_first([("", value)], ""))))
        except Unclear:
            raise ValueError(f"{value} could have the day or the month first. Write it like 2026-03-02") from None

    @property
    def order(self) -> datetime:
        return self.time or datetime.min


@dataclass(frozen=True)
class Call:
    """One request to a model, which may repeat what was said before, and its reply."""

    sent: Turns
    reply: Turns = ()


@dataclass(frozen=True)
class Complaint:
    """A reply that someone corrected, or gave a thumbs-down."""

    asked: Turns
    given: str
    correction: str = ""
    comment: str = ""


@dataclass(frozen=True)
class Conversation:
    """What becomes one episode. It has `turns` where the log holds each once, and otherwise `calls`."""

    user: str
    id: str
    began: Moment
    turns: Turns = ()
    calls: tuple[Call, ...] = ()
    session: str = ""
    outcome: str | None = None
    complaints: tuple[Complaint, ...] = ()
    stamps: tuple[str, ...] = ()  # the time of each of `turns`, where an export may hold only some of them


class Notes:
    """What a person should be told about the files."""

    def __init__(self) -> None:
        self.remarks: list[str] = []
        self._left_out = Counter[tuple[str, str]]()

    def leave_out(self, one: str, many: str = "", count: int = 1) -> None:
        self._left_out[one, many] += count

    @property
    def left_out(self) -> str:
        return "; ".join(counted(count, *names) for names, count in self._left_out.items() if count)


@dataclass(frozen=True)
class Reader:
    fits: Callable[[Sequence[Record]], bool]  # by a file's first records, of which the last may be cut short
    read: Callable[[Sequence[File], Notes], Iterable[Conversation]]
    is_export: bool = False  # an application's archive, which also holds settings and attachments
    also_takes: Callable[[File], bool] = lambda file: False  # where another file is of its kind
    declines: Callable[[File], bool] = lambda file: False  # after a look at more than its first records


def name_in(record: Record, *keys: str) -> str:
    """Return the first name or number under one of these keys, as text."""
    values = (record.get(key) for key in keys)
    return next((name for each in values if isinstance(each, str | int) and (name := str(each).strip())), "")


def last_reply(turns: Iterable[Turn]) -> str:
    return next((turn.body for turn in reversed(list(turns)) if turn.role == "assistant"), "")


def sittings(user: str, key: str, messages: Iterable[tuple[Moment, Turns]]) -> Iterator[Conversation]:
    """Split a chat at each long break, so that each part is an episode with its own date."""
    groups: list[tuple[Moment, list[Turn]]] = []
    last = None
    for moment, turns in messages:
        if not turns:
            continue
        if not groups or (last and moment.time and moment.time - last > _BREAK and turns[0].role == "user"):
            groups.append((moment, []))
        began, said = groups[-1]
        said.extend(turns)
        if not began.time:
            groups[-1] = (moment, said)
        last = moment.time or last
    for number, (began, said) in enumerate(groups, 1):
        yield Conversation(user, key if number == 1 else f"{key}/{number}", began, tuple(said))


def branch(parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """Return the ids from the root of a tree of messages down to this leaf."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf], leaf = None, parents[leaf]
    return list(path)[::-1]
