"""The toolkit that a program is handed: its databases, models, sources and log."""

import sqlite3
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol

from ..contract import MAX_QUERY_CHARS, MOST_RERANKED, Limits
from ..vectors import unpack_vectors
from . import matching, ranking
from .databases import connect
from .logger import Logger
from .postponed import Postponed


class Host(Protocol):
    def ask(self, service: str, asked: dict[str, Any]) -> dict[str, Any]: ...

    def log(self, text: str) -> None: ...

    def cite(self, episode_id: str) -> None: ...


class BudgetExceeded(RuntimeError):
    pass


class ModelCallFailed(RuntimeError):
    pass


@dataclass(frozen=True)
class WrittenEpisode:
    id: str
    time: datetime | None
    outcome: str | None
    metadata: dict[str, Any] = field(hash=False, repr=False)


@dataclass
class Spent:
    """What this memory's own model calls have used so far, as first recorded."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    seconds: float = 0.0
    cost: float | None = 0.0  # US dollars; None once a call had no known price

    def add(self, usage: dict[str, Any]) -> None:
        self.calls += 1
        for name in ("input_tokens", "output_tokens", "cached_tokens", "seconds"):
            setattr(self, name, getattr(self, name) + usage[name])
        self.cost = None if self.cost is None or usage["cost"] is None else self.cost + usage["cost"]


class Toolkit:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.logger = Logger(host)
        self.usage = Spent()
        self.limits = Limits()  # as granted
        self.sources: tuple[str, ...] = ()  # the outside sources that `lookup` may ask
        self.episode: WrittenEpisode | None = None
        self.now: datetime | None = None
        self.own_call = threading.local()  # reads overlap, each in a thread of its own
        self.postponed = Postponed(self.embed)  # texts that wait to be embedded in one request

    @property
    def messages(self) -> list[dict[str, str]]:
        """Return the conversation so far, during `read`. It ends with the question."""
        return getattr(self.own_call, "messages", [])

    @cached_property
    def db(self) -> sqlite3.Connection:
        return sqlite3.connect(":memory:")

    @cached_property
    def chroma(self) -> Any:
        from .chroma import open_client

        return open_client(self.embed, self.postponed)

    @cached_property
    def index(self) -> Any:
        from .index import Index  # it needs numpy, which a package for another program may lack

        return Index(self.embed, self.postponed)

    def cite(self, episode_id: str) -> None:
        """Name an episode that the text of this `read` draws on."""
        if not isinstance(episode_id, str):
            raise TypeError("cite takes an episode's id as a str, as `toolkit.episode.id` gave it")
        self._host.cite(episode_id)

    def embed(self, texts: Iterable[str]) -> list[list[float]]:
        return unpack_vectors(self._ask("embed", texts=_texts("embed", texts)))

    def rank(self, candidates: Iterable[tuple[str, Mapping[str, float]]], weights: Mapping[str, float]) -> list[float]:
        """Return a score for each candidate: the weighted sum of its signals, each standardised over this call."""
        listed = list(candidates)
        scores = ranking.scores(listed, weights)
        if (record := getattr(self.own_call, "record_ranking", None)) is not None:
            record(listed, weights)
        return scores

    def match(self, words: Iterable[str], texts: Iterable[str]) -> list[list[float]]:
        """Return, for each text, each word's likeness to the likest word in it, from 0 to 1."""
        words, texts = _texts("match", words), _texts("match", texts)
        if len(texts) > matching.MOST_TEXTS:
            raise ValueError(f"match takes {matching.MOST_TEXTS} texts at most. Give it a shortlist")
        rows = self._ask("match", words=words, texts=[text[: matching.MOST_CHARS] for text in texts])
        return [row + [0.0] * (len(words) - len(row)) for row in rows]

    def rerank(self, query: str, texts: Iterable[str]) -> list[float]:
        """Return a score for each text, in their order: the higher, the more relevant."""
        texts = _texts("rerank", texts)
        if not isinstance(query, str) or len(texts) > MOST_RERANKED:
            raise ValueError(f"rerank takes a query as a str, and {MOST_RERANKED} texts at most")
        return list(self._ask("rerank", query=query, texts=texts))

    def lookup(self, source: str, query: str) -> list[str]:
        """Return the texts that one of `sources` has for the query, in its own order."""
        if not (isinstance(source, str) and isinstance(query, str)) or len(query) > MAX_QUERY_CHARS:
            raise ValueError(f"lookup takes a source's name, and a query of {MAX_QUERY_CHARS:,} characters at most")
        if (texts := self._ask("lookup", source=source[:100], query=query)) is None:
            raise ValueError(
                f"the source {source[:100]!r} is not granted. Granted: {', '.join(self.sources) or 'none'}"
            )
        return list(texts)

    def llm_completion(self, messages: Any, **options: Any) -> str:
        """Ask the model. Only the `temperature` option counts: a program cannot choose its model or output limit."""
        turns = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        if not turns or not all(isinstance(turn, dict) and isinstance(turn.get("content"), str) for turn in turns):
            raise TypeError('llm_completion takes a list of {"role": ..., "content": text}')
        temperature = options.get("temperature")
        reply = self._ask(
            "chat",
            messages=[[str(turn.get("role", "user")), turn["content"]] for turn in turns],
            temperature=None if temperature is None else float(temperature),
        )
        self.usage.add(reply["usage"])
        return str(reply["text"])

    def _ask(self, service: str, **asked: Any) -> Any:
        answer = self._host.ask(service, asked)
        if "refusal" in answer:
            raise (BudgetExceeded if answer["over_budget"] else ModelCallFailed)(answer["refusal"])
        return answer["value"]


def _texts(method: str, texts: Iterable[str]) -> list[str]:
    listed = list(texts)
    if isinstance(texts, str) or not all(isinstance(text, str) for text in listed):
        raise TypeError(f"{method} takes a list of texts")
    return listed


def share_sqlite_between_threads() -> None:
    """Replace `sqlite3.connect` in this process, so that any thread may use a program's connections."""
    vars(sqlite3)["connect"] = connect
