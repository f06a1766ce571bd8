"""What a memory program declares, and what passes between it and its host."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

INSTRUCTIONS = ("INSTRUCTION_KNOWLEDGE_ITEM", "INSTRUCTION_QUERY", "INSTRUCTION_RESPONSE", "ALWAYS_ON_KNOWLEDGE")
ASKABLE_LIMITS = ("read_chars", "write_calls", "read_calls", "consolidate_calls")
MOST_RERANKED = 200  # texts in one call; the host's time on them is not the program's
MAX_QUERY_CHARS = 2_000  # of a lookup
MAX_SOURCE_BYTES = 200_000
ALLOWED_IMPORTS = (
    *("json", "re", "math", "hashlib", "collections", "dataclasses", "typing", "datetime", "textwrap", "sqlite3"),
    *("chromadb", "heapq", "itertools", "functools", "statistics", "string", "__future__"),
)


@dataclass(frozen=True)
class Limits:
    """What a program may use. It asks for the first four through its `LIMITS` dict, under these same names."""

    read_chars: int = 3_000
    write_calls: int = 1
    read_calls: int = 1
    consolidate_calls: int = 1
    seconds: float = 60.0  # of the program's own processor time, for each call
    memory_bytes: int = 2 * 1024**3  # of address space


CEILING = Limits(read_chars=100_000, write_calls=8, read_calls=8, consolidate_calls=64)


@dataclass(frozen=True)
class Field:
    """One field of `KnowledgeItem` or `Query`."""

    name: str
    type: dict[str, Any]  # JSON Schema: "type" (a list with "null" when optional), "items", "additionalProperties"
    description: str = ""
    required: bool = True  # False when the dataclass gives a default


def kinds_of(schema: dict[str, Any]) -> list[str]:
    kinds = schema.get("type", "string")
    return [kinds] if isinstance(kinds, str) else list(kinds)


def kind_of(schema: dict[str, Any]) -> str:
    return next((kind for kind in kinds_of(schema) if kind != "null"), "string")


@dataclass(frozen=True)
class Declaration:
    """What a loaded program says of itself, as read inside the sandbox."""

    item_fields: tuple[Field, ...]
    query_fields: tuple[Field, ...]
    item_instruction: str
    query_instruction: str
    response_instruction: str
    always_on: str
    asked: Limits
    granted: Limits
    stateful_read: bool
    consolidates: bool
    verbatim_query: bool = False
    deletes: bool = False  # it has `delete(self, episode_id)`


@dataclass(frozen=True)
class Episode:
    """One text to remember. Its time is naive, on the data's own clock."""

    id: str
    text: str
    time: datetime | None = None
    outcome: str | None = None
    utc_offset: int = 0  # of that clock, in minutes
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)  # JSON, which only a program is shown

    @property
    def instant(self) -> datetime | None:
        """Return the time in UTC, so that it can be compared with times on other clocks."""
        return on_clock(self.time, -self.utc_offset)


def on_clock(instant: datetime | None, utc_offset: int | None) -> datetime | None:
    return instant and instant + timedelta(minutes=utc_offset or 0)


def with_zone(time: datetime | None, utc_offset: int | None) -> datetime | None:
    """Attach a non-zero offset to the time as its zone, for code that knows nothing of `utc_offset`."""
    return time.replace(tzinfo=timezone(timedelta(minutes=utc_offset))) if time and utc_offset else time


@dataclass(frozen=True)
class Refusal:
    """A model call that gave no usable reply."""

    kind: str  # of its RequestFault
    words: str
    own_prompt: bool = False  # the program wrote the prompt, and not the agent


@dataclass(frozen=True)
class Ranking:
    """One call of `toolkit.rank`, as it is recorded for a fit."""

    weights: str  # the name of the program's dict
    texts: tuple[str, ...]
    signals: tuple[str, ...]
    values: bytes  # 32-bit floats: for each signal, each text's standardised value


@dataclass(frozen=True)
class Outcome:
    """What came of one `write`, `consolidate`, `delete` or `read`."""

    text: str = ""  # all that `read` returned, before any cut to `read_chars`
    error: str = ""  # the program's own exception, as "line 12: KeyError: 'name'"
    fault: str = ""  # a model call that was filtered or unreadable, even if the program caught the exception
    logs: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()  # keys of the model replies that it used
    refusals: tuple[Refusal, ...] = ()  # every call that failed, whoever is to blame
    sources: tuple[str, ...] = ()  # the ids of the episodes that `read` cited
    seconds: float = field(default=0, compare=False)  # its own work, without chat calls or waits for a turn
    rankings: tuple[Ranking, ...] = ()  # only where they were asked for
    embedded: tuple[float | None, ...] = field(default=(), compare=False)  # the cost of each text new to the memory


@dataclass(frozen=True)
class Store:
    """One SQLite table, index, Chroma collection or plain attribute of a memory, as rows of text."""

    kind: str  # table, index, collection or attribute
    name: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    total: int  # more than len(rows) when the store was too large to copy whole, or could not be read
