"""The models of an exported memory: from its arguments, or else from the environment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from ..calls.call_store import CallStore, NoStore
from ..calls.throttle import Throttle
from ..chat import (
    BUILTIN,
    BUILTIN_EMBEDDERS,
    BUILTIN_INT8,
    BUILTIN_MULTILINGUAL,
    Backend,
    Embedder,
    Reply,
    Request,
    Reranker,
)
from ..door import Door
from ..endpoint import OPENAI, SHAPING, Endpoint, EndpointSettings
from ..endpoint.embedder import DoorEmbedder, EmbeddingBackend, sendable
from ..errors import RequestFault, TextRefused, Unavailable
from ..sources import addresses
from .scored import ScoredWith


@dataclass(frozen=True)
class Choice:
    """Says which models and sources a memory uses. A host with connections and a ledger of its own extends it."""

    model: str | None = None
    base_url: str | None = None
    api_key: str | None = None
    embedding_model: str | None = None
    azure_api_version: str = ""
    sources: Sequence[str] | None = None  # names in MSTAR_SOURCES; None is those that it was scored with

    def agent_name(self, scored: ScoredWith) -> str:
        """Return the chosen model, or nothing where none is chosen and the one it was scored with costs money."""
        return self.model or os.environ.get("MSTAR_AGENT_MODEL") or ("" if scored.agent else BUILTIN)

    def embedder_name(self, scored: ScoredWith) -> str:
        return self.embedding_model or os.environ.get("MSTAR_EMBEDDING_MODEL") or scored.embedder or BUILTIN

    def keeping(self, stored: str, scored: ScoredWith) -> "Choice":
        """Return this choice with the precision of the English embedder that made a journal, unless one is named."""
        named = self.embedding_model or os.environ.get("MSTAR_EMBEDDING_MODEL")
        only_precision_differs = {stored, self.embedder_name(scored)} == {BUILTIN, BUILTIN_INT8}
        return replace(self, embedding_model=stored) if only_precision_differs and not named else self

    def endpoint(self, model: str, options: dict[str, Any]) -> EndpointSettings:
        address = self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI
        key = os.environ.get("OPENAI_API_KEY", "") if self.api_key is None else self.api_key
        shaping = {name: options[name] for name in (*SHAPING, "max_tokens") if name in options}
        return EndpointSettings(address, model, key, azure_api_version=self.azure_api_version, **shaping)

    def source_addresses(self) -> dict[str, str]:
        return addresses.from_environment()

    def metered(self, store: CallStore, role: str) -> CallStore:
        """Return the store for the door of the agent or the embedder, with whatever accounts for its calls."""
        return store


class AgentBackend:
    """Calls the chosen model. Its identity is fixed, so stored replies still count after that model changes."""

    identity = "agent"

    def __init__(self, choice: Choice, scored: ScoredWith) -> None:
        self.name, self._scored_with = choice.agent_name(scored), scored.agent
        options = scored.options if self.name == self._scored_with else {}
        self._endpoint = Endpoint(choice.endpoint(self.name, options))
        self.max_tokens = self._endpoint.max_tokens

    @property
    def first_limit(self) -> int:
        return self._endpoint.first_limit

    def check_chosen(self) -> None:
        if not self.name:
            raise Unavailable(
                f"Choose a model, with model= or MSTAR_AGENT_MODEL. This memory was scored with {self._scored_with}."
            )

    def send(self, request: Request) -> Reply:
        self.check_chosen()
        return (_reader() if self.name == BUILTIN else self._endpoint).send(request)


def embedder_for(choice: Choice, scored: ScoredWith, patience: float = 60.0) -> Embedder:
    if (name := choice.embedder_name(scored)) not in BUILTIN_EMBEDDERS:
        backend = EmbeddingBackend(choice.endpoint(name, {}))
        return _Remote(Door(backend, choice.metered(NoStore(), "embedder"), Throttle(8), patience))
    return _Local(name)


def reranker_for(choice: Choice, scored: ScoredWith) -> Reranker | None:
    return None if choice.embedder_name(scored) == BUILTIN_MULTILINGUAL else _Local(BUILTIN)


class _Remote(DoorEmbedder):
    """Tells the refusal of one text from that of every text, which is an outage."""

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        try:
            return self._in_batches(sendable(texts))
        except RequestFault as fault:
            super().embed(["hello"])  # raises Unavailable if this is refused too
            raise TextRefused(f"The embedder refused a text: {fault}") from None


@dataclass(frozen=True)
class _Local:
    """Runs a built-in model without the machine's shared cache, where a forgotten text would stay."""

    name: str

    def embed(self, texts: Any) -> list[list[float]]:
        from ..local.embedder import UNCACHED

        return UNCACHED[self.name].embed(texts)

    def rerank(self, query: str, texts: Any) -> list[float]:
        from ..local.reranker import shared_model

        return shared_model.rerank(query, texts)


def _reader() -> Backend:
    if not find_spec("ctranslate2"):
        raise Unavailable(
            "The built-in reader is not installed. Install this package's `reader` extra, or choose a model."
        )
    from ..local.reader import builtin_reader

    return builtin_reader()
