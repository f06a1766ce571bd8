"""A dataset's content, as formats produce it and scorers see it. Times are naive, and in UTC where they had a zone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from mstar_runtime.chat import Message, Tool
from mstar_runtime.contract import on_clock
from mstar_runtime.conversation import as_text
from mstar_runtime.masking import NONE
from teams.errors import Refused

DEFAULT_SCOPE = "default"
AUTO = "auto"  # the default scorer
ALSO_ACCEPTED = "also_accepted"  # the key in a case's `extra`, set only where there are other right answers
TOOLS = "tools"  # likewise: those that the agent is offered, as OpenAI's chat API defines them
TOOL_CALLS = "tool_calls"  # those that it should make, each {"name": ..., "arguments": {...}}
TOOL_TURNS = "tool_turns"  # the calls and results that follow the question, as Message.to_json gives them
RECALL = "recall"  # the key in a case's `extra` for the id of the recall that its feedback was about
REPORTED = "reported"  # the key in a case's `extra` for a failure in production: the wrong answer, or True
COMMENT = "reported_comment"  # likewise: what the person who reported it wrote


class DataError(Refused):
    """A file that cannot be loaded. The message names the file, the line or record, and the cause."""


class Unclear(DataError):
    """A file that can be read once a person sets `option`. Pages and the API word `advice` in their own way."""

    def __init__(self, cause: str, advice: str, option: str, example: str, names: Sequence[str] = ()) -> None:
        super().__init__(cause, advice, option, example, names)
        self.cause, self.advice, self.option, self.example = cause, advice, option, example
        self.names = tuple(names)  # the zones, or the table, that are asked about

    def __str__(self) -> str:
        return f"{self.cause} {self.advice}, as with --{self.option.replace('_', '-')} {self.example}."


@dataclass(frozen=True)
class EpisodeRecord:
    scope: str
    id: str  # unique in its scope
    text: str
    time: datetime | None = None
    outcome: str | None = None
    utc_offset: int | None = None  # minutes by which the speaker's clock is ahead of `time`, which is then in UTC
    trail: str = field(default="", compare=False)  # where its turns stood in a log; see formats.logs.trails
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)  # JSON that programs see, so no answers

    @property
    def local_time(self) -> datetime | None:
        return on_clock(self.time, self.utc_offset)


@dataclass(frozen=True)
class Span:
    """The part of an episode's text that is evidence for a case."""

    episode: str
    start: int
    end: int


@dataclass(frozen=True)
class Criterion:
    text: str
    weight: float = 1.0  # a negative one describes a fault


@dataclass(frozen=True)
class CaseRecord:
    scope: str
    id: str  # unique in its scope, and the same when the same case is loaded again in a later version
    messages: tuple[Message, ...]  # ending with the user's
    answer: str = ""
    rubric: tuple[Criterion, ...] = ()
    evidence: tuple[Span, ...] = ()
    category: str = ""
    time: datetime | None = None  # it then sees earlier episodes only
    sealed: bool | None = None  # None unless the data or its publisher names the split
    extra: Mapping[str, Any] = field(default_factory=dict)  # JSON, for the dataset's scorer or environment
    practice: bool = False  # never scored: the agent may attempt it, and the attempt is written to the memory
    origin: str = ""  # who wrote it, where that was not the dataset's author
    utc_offset: int | None = None  # as an episode's

    @property
    def question(self) -> str:
        return self.messages[-1].content

    @property
    def earlier(self) -> tuple[Message, ...]:
        """Return what the memory is told of the turns before the question."""
        return tuple(as_text(self.messages[:-1]))

    @property
    def conversation(self) -> tuple[Message, ...]:
        """Return what the agent replies to. It ends with the question, or with a tool's result."""
        return (*self.messages, *map(Message.from_json, self.extra.get(TOOL_TURNS, ())))

    @property
    def wrong_answer(self) -> str:
        """Return the reply that was reported, where it was recorded."""
        given = self.extra.get(REPORTED)
        return given if isinstance(given, str) else ""

    @property
    def comment(self) -> str:
        return str(self.extra.get(COMMENT, ""))

    @property
    def tools(self) -> tuple[Tool, ...]:
        functions = (tool["function"] for tool in self._objects(TOOLS, "function"))
        return tuple(Tool(each["name"], each.get("description", ""), each.get("parameters", {})) for each in functions)

    @property
    def expected_calls(self) -> Sequence[Mapping[str, Any]]:
        return self._objects(TOOL_CALLS, "name", "arguments")

    def _objects(self, key: str, *parts: str) -> list[Mapping[str, Any]]:
        """Return the objects under a key of `extra` that have these parts. A plugin may keep something else there."""
        entries = listed if isinstance(listed := self.extra.get(key), list | tuple) else ()
        return [each for each in entries if isinstance(each, Mapping) and each.keys() >= set(parts)]

    @property
    def answers(self) -> tuple[str, ...]:
        """Return every accepted answer, `answer` first. A case with only a rubric has none."""
        return (self.answer, *self.extra.get(ALSO_ACCEPTED, ())) if self.answer else ()

    def accepting(self, answers: Sequence[str]) -> "CaseRecord":
        """Return the same case, with these accepted answers and no others."""
        first, *others = list(dict.fromkeys(filter(None, answers))) or [""]
        extra = {key: value for key, value in self.extra.items() if key != ALSO_ACCEPTED}
        return replace(self, answer=first, extra=extra | ({ALSO_ACCEPTED: others} if others else {}))


@dataclass(frozen=True)
class Contents:
    format: str
    episodes: tuple[EpisodeRecord, ...]  # in the order in which each scope's are written
    cases: tuple[CaseRecord, ...]
    scorer: str = AUTO
    credit: str = ""  # whose data it is, and under which licence
    warnings: tuple[str, ...] = ()
    environment: str = ""  # where a case is a game to be played, and not a question to be answered
    unanswered: tuple[CaseRecord, ...] = ()  # reported as answered badly: a person is asked for the right answer
    mask: str = NONE  # the level at which they are masked
    masked: int = 0  # how many values that replaced, in this load
    encodings: tuple[str, ...] = ()  # in which this load's text files were read
    columns: Mapping[str, list[str]] = field(default_factory=dict)  # for an append to remember, as in Options
