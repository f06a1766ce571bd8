"""Stores an endpoint's embeddings text by text, so that a text is paid for once whichever batch it comes in."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from django.db import transaction

from mstar_runtime.chat import Reply, Request, Usage
from mstar_runtime.door import Door
from mstar_runtime.endpoint.embedder import DoorEmbedder, request_for, sendable
from mstar_runtime.vectors import pack_vectors, unpack_vectors
from providers.billing import replies
from providers.billing.db_thread import on_db_thread
from providers.billing.store import DatabaseStore
from providers.models import Account, Call, StoredReply


class VectorStore(DatabaseStore):
    """Keeps the reply to a batch as the replies that its texts would have had alone."""

    key_of: Callable[[Request], str]  # the door's

    @cached_property
    def costs(self) -> dict[str, float | None]:
        """Return what each text cost, whenever it was paid for, in the order in which they were first met."""
        return {}

    def find(self, key: str, request: Request) -> Reply | None:
        if len(request.messages) == 1:
            if found := super().find(key, request):
                self.costs.setdefault(request.messages[0].content, found.usage.cost)
            return found
        packed = []
        for message in request.messages:
            alone = request_for([message.content])
            if (found := self.find(self.key_of(alone), alone)) is None:
                return None
            packed += json.loads(found.text)
        return Reply(json.dumps(packed))

    @transaction.atomic
    def record(self, call: Call, request: Request, reply: Reply, keep: bool) -> Reply:
        texts = [message.content for message in request.messages]
        chars = sum(map(len, texts))
        shares = [_share_of(reply.usage, len(text) / chars) for text in texts]
        self.costs.update((text, share.cost) for text, share in zip(texts, shares, strict=True))
        if len(texts) == 1:
            return super().record(call, request, reply, keep)
        super().record(call, request, reply, keep=False)
        if not keep or call.account_id is None:
            return reply
        rows = [self._row(*each) for each in zip(texts, json.loads(reply.text), shares, strict=True)]
        replies.store(rows)
        # Another process may have stored a text first, and all must go on from the same vector.
        kept = dict(StoredReply.objects.filter(key__in=[row.key for row in rows]).values_list("key", "text"))
        return replace(reply, text=json.dumps([json.loads(kept.get(row.key, row.text))[0] for row in rows]))

    @transaction.atomic
    def keep_joined(self, text: str, vector: str) -> str:
        """Store a vector made from those of the text's parts, which carry its cost. Return the one that is kept."""
        if not Account.objects.filter(pk=self._charge.account.pk).exists():
            return vector
        row = self._row(text, vector, Usage(cost=0.0))
        replies.store([row])
        return str(json.loads(StoredReply.objects.get(key=row.key).text)[0])

    def _row(self, text: str, vector: str, usage: Usage) -> StoredReply:
        request, reply = request_for([text]), Reply(json.dumps([vector]), usage)
        return replies.row_for(self.key_of(request), self._choice.name, request, reply, self._charge.account)


def _share_of(usage: Usage, share: float) -> Usage:
    cost = usage.cost and usage.cost * share
    return replace(usage, input_tokens=round(usage.input_tokens * share), seconds=usage.seconds * share, cost=cost)


class StoredEmbedder(DoorEmbedder):
    """Sends only the texts that have no stored vector."""

    def __init__(self, door: Door) -> None:
        super().__init__(door)
        assert isinstance(door.store, VectorStore)
        self._store = door.store
        self._taken = 0

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        texts = sendable(texts)
        known = {text: vector for text in set(texts) if (vector := self.stored(text))}
        missing = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(missing, super().embed(missing), strict=True))
        return [known[text] for text in texts]

    def stored(self, text: str) -> list[float] | None:
        request = request_for(sendable([text]))
        reply = self._store.find(self._store.key_of(request), request)
        return unpack_vectors(json.loads(reply.text))[0] if reply else None

    def take_costs(self) -> list[float | None]:
        costs = list(islice(reversed(self._store.costs.values()), len(self._store.costs) - self._taken))
        self._taken += len(costs)
        return costs

    def _in_halves(self, text: str) -> list[float]:
        [joined] = pack_vectors([super()._in_halves(text)])
        return unpack_vectors([on_db_thread(self._store.keep_joined, text, joined)])[0]
