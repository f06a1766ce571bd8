"""Opens the doors that lookups in granted sources go through."""

from collections.abc import Sequence

from django.conf import settings

from mstar_runtime.calls.throttle import shared_throttle
from mstar_runtime.chat import Reply, Request, Usage
from mstar_runtime.door import Door
from mstar_runtime.sources.fetching import Fetcher
from mstar_runtime.sources.granted import CONCURRENCY, Granted
from providers import keys
from providers.billing import replies
from providers.billing.db_thread import on_db_thread
from providers.billing.ledger import Charge, NotFree
from providers.models import Source


def granted(sources: Sequence[Source], charge: Charge) -> Granted:
    def door(source: Source) -> Door:
        throttle = shared_throttle(f"source {source.pk}", CONCURRENCY)
        return Door(fetcher_of(source), _LookupStore(source, charge), throttle, settings.MSTAR_PATIENCE)

    return Granted({source.name: door(source) for source in sources})


def fetcher_of(source: Source) -> Fetcher:
    address = keys.decrypt(source.encrypted_address, f"The address of the source {source}")
    return Fetcher(source.name, f"source {source.pk}", address)


class _LookupStore:
    """Keeps results as stored replies, so that they are deleted with those. They are free, so no ledger has them."""

    def __init__(self, source: Source, charge: Charge) -> None:
        self.namespace = f"team {source.team_id}"
        self._source, self._charge = source, charge

    def find(self, key: str, request: Request) -> Reply | None:
        return on_db_thread(replies.find, key)

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        if self._charge.free:
            raise NotFree(f"It needs a lookup in the source {self._source}, and no result is stored for it.")
        return 0

    def settle(self, ticket: int, key: str, request: Request, reply: Reply | None, **details: object) -> Reply | None:
        return reply and on_db_thread(self._keep, key, request, reply)

    def _keep(self, key: str, request: Request, reply: Reply) -> Reply | None:
        row = replies.row_for(key, self._source.name, request, reply, self._charge.account)
        replies.store([row], self._charge.lease)
        return replies.find(key)
