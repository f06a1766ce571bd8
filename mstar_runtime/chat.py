"""The vocabulary of a model call, shared by every back end."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, Protocol, Self

CHARS_A_TOKEN = 4  # of prose, where nothing has counted them
PROMPT_CUT = "probably cut the prompt"  # stored replies hold these words
FLEX = "flex"  # the service tier that is slower and cheaper
# The built-in embedders. New work uses the last two, and the first stays for the work that began with it.
BUILTIN, BUILTIN_INT8, BUILTIN_MULTILINGUAL = BUILTIN_EMBEDDERS = ("builtin", "builtin-int8", "builtin-multilingual")


@dataclass(frozen=True)
class Tool:
    """A function that the model may call."""

    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, which is not always valid JSON


@dataclass(frozen=True)
class Message:
    role: str  # system, user, assistant or tool
    content: str
    tool_calls: tuple[ToolCall, ...] = ()  # an assistant's
    tool_call_id: str = ""  # the call that a tool's message answers
    original: str = ""  # see `Reply.original`; no part of a key

    def to_json(self) -> list[Any]:
        """Return the list that keys, digests and rows hold. Without tools, it is the role and content alone."""
        calls = [(*astuple(call), "") for call in self.tool_calls]  # stored digests were made with a fourth part
        tools = [calls, self.tool_call_id]
        return [self.role, self.content, *(tools if any(tools) else ())]

    @classmethod
    def from_json(cls, stored: Sequence[Any]) -> Self:
        role, content, *tools = stored
        calls, call_id = tools or ((), "")
        return cls(role, content, tuple(ToolCall(*call[:3]) for call in calls), call_id)


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    stage: str  # extract, query, answer, toolkit, judge or reflect: for the ledger, and no part of the key
    schema: dict[str, Any] | None = None  # a JSON Schema with a "title", when the reply must be an object
    temperature: float | None = None
    max_tokens: int | None = None  # None means the back end's own output limit
    repeat: int = 0  # another number asks again in place of replaying a stored reply
    tools: tuple[Tool, ...] = ()
    formerly: tuple[Message, ...] = ()  # as an earlier release worded it, under which a served store may hold the reply


@dataclass(frozen=True)
class Usage:
    """What a call used. Reasoning tokens are part of the output, and cache reads and writes are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    seconds: float = 0.0
    cost: float | None = None  # US dollars; None is unknown
    estimated: bool = False  # the endpoint reported no usage, so the tokens were counted from the text
    cache_write_tokens: int = 0
    tier: str = ""  # the service tier that answered, such as flex or priority, where the endpoint names one


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage = Usage()
    cut: bool = False  # stopped at the output limit
    warnings: tuple[str, ...] = ()
    key: str = ""  # under which the reply is stored; set by the door
    replayed: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    original: str = ""  # where tools were offered, the turn as the provider gave it, with its reasoning, in JSON

    @property
    def message(self) -> Message:
        """Return the turn to send back in a tool loop."""
        return Message("assistant", self.text, self.tool_calls, original=self.original)

    @property
    def prompt_cut(self) -> bool:
        """Tell whether the server silently dropped part of the prompt."""
        return any(PROMPT_CUT in warning for warning in self.warnings)


class Backend(Protocol):
    """Something that answers a request: an endpoint or the built-in reader."""

    @property
    def identity(self) -> str:
        """Return the address, model and options that shape a reply, but no secret. It is part of a reply's key."""

    @property
    def max_tokens(self) -> int:
        """Return the output limit of a request that sets none, unless the back end also has a `first_limit`."""

    def send(self, request: Request) -> Reply:
        """Make one attempt, or raise a ModelError. Safe to call from many threads."""


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """Return one vector for each text, the same whatever else is in the batch. May raise Unavailable."""


class Reranker(Protocol):
    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return a score for each text: higher for the more relevant, and the same whatever else is in the batch."""


class Lexicon(Protocol):
    def cosines(self, words: Sequence[str], others: Sequence[str]) -> list[list[float]]:
        """Return the cosine of each of one or more words with each of the others. All are in plain Latin letters."""


class Sources(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    def lookup(self, source: str, query: str) -> Reply | None:
        """Return a reply whose text is a JSON list of texts, or None where there is no such source."""
