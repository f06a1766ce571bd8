"""A memory as a LangGraph store. A namespace is a scope, with dots between its labels, and a key is an episode's id."""

import asyncio
import json
import operator
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)
from langgraph.store.base.embed import get_text_at_path

from .. import inputs
from ..failures import DuplicateEpisode, NotFound
from ..memory import ServedMemory
from ..store.events import StoredEpisode

Namespace = tuple[str, ...]
_OPERATORS = {f"${name}": getattr(operator, name) for name in ("eq", "ne", "gt", "lt")} | {
    "$gte": operator.ge,
    "$lte": operator.le,
}


class MemoryStore(BaseStore):
    """A search with a query gives one item for each namespace: the program's recall, as it was scored."""

    def __init__(self, memory: ServedMemory, *, timeout: float | None = None) -> None:
        self._memory, self._timeout = memory, timeout

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        for op in ops:
            _check(op)
        return [self._perform(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _perform(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op.namespace, op.key)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            conditions = op.match_conditions or ()
            fitting = [each for each in self._namespaces() if all(_fits(each, c) for c in conditions)]
            found = {each[: op.max_depth] for each in fitting if self._is_namespace(each)}
            return sorted(found)[op.offset : op.offset + op.limit]
        if op.value is None:
            self._delete(op)
        else:
            self._put(op, dict(op.value))
        return None

    def _get(self, namespace: Namespace, key: str) -> Item | None:
        try:
            return _item(namespace, self._memory.episode(key, ".".join(namespace)))
        except NotFound:
            return None

    def _put(self, op: PutOp, value: dict[str, Any]) -> None:
        text, scope, now = _text(value, op.index or None), ".".join(op.namespace), datetime.now(UTC)
        try:
            self._memory.write(text, scope, id=op.key, time=now, metadata={"langgraph": {"value": value}})
        except DuplicateEpisode:
            old = self._get(op.namespace, op.key)
            kept = {"value": value, "created": (old.created_at if old else now).isoformat()}
            self._memory.update(op.key, text, scope=scope, time=now, metadata={"langgraph": kept})

    def _delete(self, op: PutOp) -> None:
        try:
            self._memory.forget(scope=".".join(op.namespace), episode=op.key)
        except NotFound:
            return  # as in LangGraph's own stores

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix = op.namespace_prefix
        fitting = [each for each in self._namespaces() if each[: len(prefix)] == prefix]
        within = [each for each in fitting if each == prefix or self._is_namespace(each)]
        if op.query:
            return [self._recall(each, op.query) for each in within[op.offset : op.offset + op.limit]]
        items = (_item(each, episode) for each in within for episode in self._memory.episodes(".".join(each)))
        found = (item for item in items if _passes(item.value, op.filter or {}))
        return list(islice(found, op.offset, op.offset + op.limit))

    def _recall(self, namespace: Namespace, query: str) -> SearchItem:
        found, now = self._memory.recall(query, ".".join(namespace), timeout=self._timeout), datetime.now(UTC)
        value = {"text": found.text, "prompt": found.prompt, "sources": [*found.sources], "degraded": found.degraded}
        return SearchItem(namespace, found.id, value, now, now)

    def _namespaces(self) -> list[Namespace]:
        return sorted(tuple(scope.split(".")) for scope in self._memory.scopes() if scope.strip())

    def _is_namespace(self, labels: Namespace) -> bool:
        """Tell whether a scope's dots part labels. Those of john.smith@x.com, written in another way, do not."""
        if len(labels) == 1:
            return True
        scope = ".".join(labels)
        return _any_put(self._memory.episodes(scope, limit=1)) or _any_put(self._memory.episodes(scope))


def _any_put(episodes: list[StoredEpisode]) -> bool:
    return any("langgraph" in episode.metadata for episode in episodes)


def _item(namespace: Namespace, episode: StoredEpisode) -> SearchItem:
    """Return an episode as an item. One that was written in another way has its text as its value."""
    kept = episode.metadata.get("langgraph") or {"value": {"text": episode.text}}
    updated = (episode.time or datetime(1970, 1, 1)).replace(tzinfo=UTC)
    created = datetime.fromisoformat(kept["created"]) if "created" in kept else updated
    return SearchItem(namespace, episode.id, kept["value"], created, updated)


def _check(op: Op) -> None:
    validate_op_namespace(op)
    if isinstance(op, GetOp | PutOp):
        inputs.name(".".join(op.namespace), "namespace")
        inputs.name(op.key, "key")
    if isinstance(op, SearchOp) and op.query and not op.namespace_prefix:
        raise ValueError("The namespace is empty, so the query would go to every user's memory. Say whose it is.")
    if isinstance(op, SearchOp) and op.query and op.filter:
        raise ValueError("A memory program takes no filter. Search with a query or with a filter, not both.")
    if isinstance(op, PutOp) and op.value is not None and (op.index is False or op.ttl is not None):
        raise ValueError("A memory remembers all that it is given, until it is deleted. Leave out index=False and ttl.")


def _text(value: dict[str, Any], paths: list[str] | None) -> str:
    """Return what the program reads: the fields named by `index`, or a lone text, or else the whole as JSON."""
    texts = [text for path in paths for text in get_text_at_path(value, path)] if paths else list(value.values())
    if texts and all(isinstance(each, str) for each in texts) and (paths or len(texts) == 1):
        return "\n".join(texts)
    if paths:
        raise ValueError(f"The value has nothing at {', '.join(paths)}.")
    return json.dumps(value, ensure_ascii=False)


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    size = len(condition.path)
    labels = namespace[:size] if condition.match_type == "prefix" else namespace[max(0, len(namespace) - size) :]
    return len(labels) == size and all(want in ("*", label) for want, label in zip(condition.path, labels, strict=True))


def _passes(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, other) for name, other in wanted.items())
    return isinstance(value, dict) and all(_passes(value.get(name), each) for name, each in wanted.items())


def _compares(value: Any, name: str, other: Any) -> bool:
    if name not in _OPERATORS:
        raise ValueError(f"A filter has no operator {name}. It has {', '.join(_OPERATORS)}.")
    try:
        return bool(_OPERATORS[name](value, other))
    except TypeError:  # the item lacks the field, or holds something else there
        return False
