"""A caller's arguments, in the one form in which they are stored. Each refusal names the argument."""

import json
import math
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Real
from types import EllipsisType
from typing import Any

from ..chat import Message
from ..conversation import Turn, transcript, turns_of
from ..text import clean
from .failures import BadType, BadValue

Name = str | int | uuid.UUID
OptionalName = Name | EllipsisType  # `...` is left out. None is refused, since a failed lookup gives it.
Time = datetime | date | str | float | None
Text = str | Sequence[Mapping[str, Any]]

NAME_BYTES = 1_000  # a scope and an id together must fit an entry of a PostgreSQL index
_LARGEST_COUNT = 2**63 - 1
_SECONDS = (1e8, 1e11)  # 1973 to 5138. Outside lie 20260302, 202603020930 and milliseconds.


@dataclass(frozen=True)
class Question:
    messages: tuple[Message, ...]
    position: int  # of the message that is asked
    now: datetime | None
    utc_offset: int = 0  # of the clock that `now` was given on

    @property
    def text(self) -> str:
        return self.messages[self.position].content

    @property
    def earlier(self) -> tuple[Message, ...]:
        return self.messages[: self.position]

    def to_json(self) -> dict[str, Any]:
        earlier = [each.to_json() for each in self.earlier]
        clock = {"utc_offset": self.utc_offset} if self.utc_offset else {}
        return {"question": self.text, "now": self.now and self.now.isoformat(), "earlier": earlier, **clock}


def name(value: object, argument: str) -> str:
    """Return an id or a scope as text, and refuse an empty one."""
    if not (text := any_name(value, argument)):
        raise BadValue(f"`{argument}` is empty. Check where its value came from.")
    return text


def any_name(value: object, argument: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | Integral | uuid.UUID):
        raise _wrong_type(argument, "a string, an integer or a UUID", value)
    text = value if isinstance(value, str) else str(value)
    if clean(text) != text:
        raise BadValue(f"`{argument}` holds a NUL or a lone surrogate.")
    if len(text.encode()) > NAME_BYTES:
        raise BadValue(f"`{argument}` is longer than {NAME_BYTES:,} bytes.")
    return text


def moment(value: object, argument: str) -> datetime | None:
    """Return a naive time. One with a zone, or in seconds since 1970, is put on UTC."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, date | str | Real):
        raise _wrong_type(argument, "a datetime, a date, ISO 8601 text or seconds since 1970", value)
    try:
        time = _from_seconds(float(value)) if isinstance(value, Real) else _dated(value)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError, OSError):
        raise BadValue(
            f"`{argument}` must be like 2026-03-02T09:30:00Z, or a number of seconds (not milliseconds) since 1970. "
            "Give a date as text."
        ) from None


def optional_text(value: object, argument: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise _wrong_type(argument, "a string", value)
    return value and clean(value)


def count(value: object, argument: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise _wrong_type(argument, "an integer", value)
    if value < 0:
        raise BadValue(f"`{argument}` must not be negative.")
    return min(value, _LARGEST_COUNT)


def page(limit: object, offset: object) -> tuple[int, int]:
    return _LARGEST_COUNT if limit is None else count(limit, "limit"), count(offset, "offset")


def amount(value: object, argument: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _wrong_type(argument, "a number", value)
    if not 0 <= value < math.inf:
        raise BadValue(f"`{argument}` must be finite, and not negative.")
    return float(min(value, 1e6))  # a wait can be no longer


def episode(text: object, time: object = None, outcome: object = None, metadata: object = None) -> dict[str, Any]:
    """Return the body of an episode's event."""
    when = moment(time, "time")
    said = clean(text if isinstance(text, str) else transcript(_turns(text, "text")))
    return {
        "text": said,
        "time": when and when.isoformat(),
        "utc_offset": _utc_offset(time),
        "outcome": optional_text(outcome, "outcome"),
        "metadata": _metadata(metadata),
    }


def episode_id(value: object) -> str:
    """Return the given id, or a new one. A new one starts with a letter, so it is never taken for a user's number."""
    return f"e{uuid.uuid4().hex[:12]}" if value is None else name(value, "id")


def item(given: object, scope: object) -> tuple[object, str, dict[str, Any]]:
    """Return the scope as it was given, the id and the body of a mapping of `write`'s arguments."""
    if not isinstance(given, Mapping):
        raise _wrong_type("items", "mappings with `text`", given)
    if unknown := given.keys() - {"text", "scope", "id", "time", "outcome", "metadata"}:
        raise BadValue(f"One of `items` has the unknown key {min(map(repr, unknown))}.")
    body = episode(*(given.get(key) for key in ("text", "time", "outcome", "metadata")))
    return given.get("scope", scope), episode_id(given.get("id")), body


def question(value: object, now: object) -> Question:
    """Read a question from a string, or from chat messages, where it is the user's last."""
    if isinstance(value, str):
        return Question((Message("user", clean(value)),), 0, moment(now, "now"), _utc_offset(now))
    turns = _turns(value, "question")
    users = [each for each in _messages(value, "question") if each.get("role") == "user"]
    if users and not turns_of(users[-1:]):
        raise BadValue("The user's last message in `question` has no text. Give the question as a string.")
    asked = max((index for index, turn in enumerate(turns) if turn.role == "user"), default=len(turns) - 1)
    return Question(tuple(map(_message, turns)), asked, moment(now, "now"), _utc_offset(now))


def _utc_offset(time: object) -> int:
    """Return the offset in minutes of a time that `moment` has accepted."""
    offset = _dated(time).utcoffset() if isinstance(time, date | str) else None
    return offset // timedelta(minutes=1) if offset else 0


def _from_seconds(seconds: float) -> datetime:
    if not _SECONDS[0] <= seconds < _SECONDS[1]:
        raise ValueError
    return datetime.fromtimestamp(seconds, UTC)


def _dated(value: date | str) -> datetime:
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())  # a subclass may print what cannot be read back
    if isinstance(value, str) and re.match(r"\d{9}", value):  # seconds as text, which Python may take for a date
        raise ValueError
    return datetime.fromisoformat(value if isinstance(value, str) else value.isoformat())


def _messages(value: object, argument: str) -> list[Mapping[str, Any]]:
    """Return chat messages as mappings. Accept an SDK's own objects too, such as a reply appended to the list."""
    given = [value] if isinstance(value, Mapping) and "role" in value else value
    if isinstance(given, bytes | bytearray) or not isinstance(given, Sequence):
        raise _wrong_type(argument, "a string or a list of chat messages", value)
    messages = [each.model_dump() if hasattr(each, "model_dump") else each for each in given]
    for number, each in enumerate(messages):
        if not isinstance(each, Mapping):
            raise BadValue(
                f"`{argument}` cannot be read as chat messages: item {number} is a {type(each).__name__}, "
                'not like {"role": "user", "content": "..."}.'
            )
    return messages


def _turns(value: object, argument: str) -> tuple[Turn, ...]:
    messages = _messages(value, argument)
    try:
        turns = turns_of(messages)
    except (ValueError, RecursionError) as error:
        raise BadValue(f"`{argument}` cannot be read as chat messages: {error}.") from None
    if all(turn.role == "system" for turn in turns):
        raise BadValue(f"`{argument}` has no message with text in it, other than the system's.")
    return turns


def _message(turn: Turn) -> Message:
    if turn.role in ("system", "user", "assistant"):
        return Message(turn.role, clean(turn.body))
    return Message("user", clean(f"{turn.speaker}: {turn.body}"))


def _metadata(value: object) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise _wrong_type("metadata", "a mapping", value)
    try:
        return dict(json.loads(clean(json.dumps(dict(value), ensure_ascii=False, allow_nan=False, default=_plain))))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadValue(f"`metadata` must be JSON: {error}.") from None


def _plain(value: object) -> str:
    if isinstance(value, date | uuid.UUID):
        return value.isoformat() if isinstance(value, date) else str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _wrong_type(argument: str, wanted: str, value: object) -> BadType:
    return BadType(f"`{argument}` must be {wanted}, not {type(value).__name__}.")
