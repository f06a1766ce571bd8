"""From a chosen model to the door that its calls go through."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.conf import settings
from django.db import transaction

from mstar_runtime.chat import Backend
from mstar_runtime.door import Door
from mstar_runtime.endpoint import Endpoint, EndpointSettings
from mstar_runtime.local.embedder import local_embedder
from mstar_runtime.local.reader import builtin_reader
from mstar_runtime.memory import Models
from mstar_runtime.throttle import shared_throttle
from providers.clerk import through_clerk
from providers.keys import key_of
from providers.ledger import Charge
from providers.models import Connection, ModelChoice
from providers.store import DatabaseStore

OUTPUT_LIMITS = {"agent": 4_096, "judge": 4_096, "reflector": 16_384}


@contextmanager
def open_door(choice: ModelChoice, role: str, charge: Charge) -> Iterator[Door]:
    throttle = shared_throttle(f"{choice.connection_id} {choice.name}", _concurrency(choice))
    with closing(DatabaseStore(choice, role, charge)) as store:
        yield Door(_backend(choice, role), store, throttle)


@contextmanager
def open_models(agent: ModelChoice, charge: Charge) -> Iterator[Models]:
    with open_door(agent, "agent", charge) as door:
        yield Models.behind(door, local_embedder(), builtin=agent.builtin, concurrency=_concurrency(agent))


def _concurrency(choice: ModelChoice) -> int:
    return min(os.cpu_count() or 1, 4) if choice.builtin else settings.MSTAR_CONCURRENCY


def _backend(choice: ModelChoice, role: str) -> Backend:
    connection = choice.connection
    if connection is None:
        return builtin_reader()
    endpoint = EndpointSettings(
        base_url=connection.base_url,
        model=choice.name,
        api_key=key_of(connection),
        azure_api_version=connection.azure_api_version,
        max_tokens=OUTPUT_LIMITS[role],
    )
    quirks = connection.quirks.get(choice.name, [])
    return Endpoint(endpoint, quirks, lambda quirk: through_clerk(_remember, connection.pk, choice.name, quirk))


@transaction.atomic
def _remember(connection_id: int, model: str, quirk: str) -> None:
    connection = Connection.objects.select_for_update().get(pk=connection_id)
    connection.quirks[model] = sorted({*connection.quirks.get(model, []), quirk})
    connection.save(update_fields=["quirks"])
