"""Runs the real Mem0 (the `mem0ai` package) in this process. It calls Mstar's models, and keeps nothing on disk."""

import json
import logging
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from django.conf import settings

from baselines.kinds.base import MemoryKind, Option, Place
from baselines.kinds.mem0_inputs import STOP_WORDS, messages_of
from mstar_runtime.calls.structured import parse_object
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Episode, Outcome, Refusal
from mstar_runtime.errors import RequestFault, Unreadable
from mstar_runtime.memory import Earlier, MemorySystem, Models, Recall, Written

T = TypeVar("T")

READING_ATTEMPTS = 2
PACKAGES = ("mem0", "fastembed")
_TEXT = {"type": "string"}
_FACT = {"id": _TEXT, "text": _TEXT, "attributed_to": _TEXT, "linked_memory_ids": {"type": "array", "items": _TEXT}}
_FACTS = {"type": "object", "properties": _FACT, "required": list(_FACT), "additionalProperties": False}
SCHEMA = {  # of the reply that Mem0's prompt asks for
    "title": "Memories",
    "type": "object",
    "properties": {"memory": {"type": "array", "items": _FACTS}},
    "required": ["memory"],
    "additionalProperties": False,
}
_importing = threading.Lock()
_episode_date = ContextVar[str | None]("episode_date", default=None)


class Mem0(MemoryKind):
    title = "The real Mem0"
    options = {"infer": True, "top_k": 20}
    metered = True

    def __init__(self) -> None:
        self._installed = all(map(find_spec, PACKAGES))
        self.variants = ("", "infer=false") if self._installed else ()

    def open(self, place: Place, models: Models) -> MemorySystem:
        return Mem0Memory(place, models)

    def delete(self, place: Place) -> None:
        """Do nothing, since nothing outlives the process."""

    def unmet_need(self, options: Mapping[str, Option], *, builtin_reader: bool) -> str:
        if not self._installed:
            return (
                "The real Mem0 is an extra, with fastembed for its keyword search. "
                "Install both with `./run install-mem0`, or pip install 'mem0ai>=2.2,<3' 'fastembed>=0.10,<1'."
            )
        if builtin_reader and options["infer"]:
            return (
                "Mem0 needs a chat model to extract facts, which the built-in reader cannot do. "
                "Choose another agent, or mem0ai:infer=false, which stores each turn as it is."
            )
        return ""


class Mem0Memory:
    def __init__(self, place: Place, models: Models) -> None:
        self._place, self._models = place, _Models(models)
        self._memory = _new_memory(len(models.embedder.embed(["size"])[0]))
        self._memory.llm = self._memory.embedding_model = self._models

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        return [Written(episode, None, self._write(episode)) for episode in episodes]

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        return [Recall(None, self._models.outcome_of(self._search, question)) for question in questions]

    def close(self) -> None:
        self._memory.vector_store.client.close()
        self._memory.close()

    def _write(self, episode: Episode) -> Outcome:
        if not episode.text.strip():
            return Outcome(error="The episode has no text.")
        return self._models.outcome_of(self._add, episode)

    def _add(self, episode: Episode) -> str:
        infer, date = self._place.options["infer"], f"{episode.time:%Y-%m-%d}" if episode.time else ""
        messages = messages_of(episode.text, labelled=not infer)  # without extraction, a message is the memory's text
        if infer and episode.outcome:
            messages.append({"role": "system", "content": f"Outcome: {episode.outcome}"})
        known = {name: value for name, value in {"date": date, "outcome": episode.outcome}.items() if value}
        token = _episode_date.set(date or "unknown")
        try:
            self._memory.add(messages, user_id=self._place.scope, metadata=known, infer=infer)
        finally:
            _episode_date.reset(token)
        return ""

    def _search(self, question: str) -> str:
        if not question.strip():
            return ""
        found = self._memory.search(
            question, filters={"user_id": self._place.scope}, top_k=self._place.options["top_k"]
        )
        return "\n".join(map(_line, found["results"]))


class _Models:
    """Mstar's models, as Mem0's language model and its embedder."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._failure: Exception | None = None

    def outcome_of(self, work: Callable[[T], str], subject: T) -> Outcome:
        """Run Mem0's work, and report any failure of a model, which Mem0 itself would wrap or swallow."""
        self._failure = None
        try:
            text = work(subject)
        except Exception:
            if self._failure is None:
                raise
        if isinstance(self._failure, RequestFault):
            return Outcome(refusals=(Refusal(self._failure.kind, str(self._failure)),))
        if self._failure:
            raise self._failure
        return Outcome(text)

    def generate_response(self, messages: Sequence[Mapping[str, str]], **shaping: object) -> str:
        return self._noting(self._extract, tuple(Message(each["role"], each["content"]) for each in messages))

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self.embed_batch([text])[0]

    def embed_batch(self, texts: Sequence[str], memory_action: str | None = None) -> list[list[float]]:
        return self._noting(self._models.embedder.embed, texts)

    def _extract(self, messages: tuple[Message, ...]) -> str:
        for repeat in range(READING_ATTEMPTS):
            if facts := _facts_in(self._models.complete(Request(messages, "toolkit", SCHEMA, repeat=repeat)).text):
                return facts
        raise Unreadable("The model's reply to Mem0 held no list of memories.")

    def _noting(self, call: Callable[[Any], T], argument: object) -> T:
        try:
            return call(argument)
        except Exception as error:
            self._failure = self._failure or error
            raise


def _facts_in(reply: str) -> str:
    try:
        facts = parse_object(reply).get("memory")
    except ValueError:
        return ""
    usable = isinstance(facts, list) and all(isinstance(each, dict) for each in facts)
    return json.dumps({"memory": facts}) if usable else ""


def _line(found: Mapping[str, Any]) -> str:
    known = found.get("metadata") or {}
    about = ", ".join(known[name] for name in ("date", "outcome") if name in known)
    return f"[{about}] {found['memory']}" if about else str(found["memory"])


def _new_memory(dimensions: int) -> Any:
    """Build an empty Mem0. It insists on clients of its own, which are replaced before any call."""
    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    store = {"provider": "qdrant", "config": {"path": ":memory:", "embedding_model_dims": dimensions}}
    config = {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": ":memory:"}
    with _importing:
        memory = _package().Memory.from_config(config)
        memory.vector_store._bm25_encoder = memory.entity_store._bm25_encoder = _keyword_encoder()
    return memory


@cache
def _keyword_encoder() -> Any:
    """Build the BM25 encoder that Mem0 would, with stop words of our own, so that no download can fail unseen."""
    folder = str(settings.MSTAR_HOME / "mem0")
    return import_module("fastembed").SparseTextEmbedding(
        "Qdrant/bm25", cache_dir=folder, specific_model_path=folder, stopwords=STOP_WORDS
    )


def _dated_prompt(**parts: object) -> str:
    """Build Mem0's own extraction prompt as of the episode's date. Its `add` takes no date, and would say today."""
    date, prompts = _episode_date.get(), import_module("mem0.configs.prompts")
    return str(prompts.generate_additive_extraction_prompt(**parts, current_date=date, timestamp=date))


def _package() -> Any:
    """Import and patch Mem0, after setting what it reads as it is imported."""
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(settings.MSTAR_HOME / "mem0")}
    logging.getLogger("mem0").setLevel(logging.CRITICAL)  # it would log Mstar's failures again, with their text
    warnings.filterwarnings("ignore", "Payload indexes have no effect in the local Qdrant")
    package = import_module("mem0")
    vars(import_module("mem0.memory.main")).update(generate_additive_extraction_prompt=_dated_prompt)
    if not find_spec("en_core_web_sm"):  # or Mem0 would install this model with pip, in the middle of a step
        vars(import_module("mem0.utils.spacy_models")).update(_load_failed_full=True, _load_failed_lemma=True)
    return package
