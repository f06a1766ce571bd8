"""Opens the door that a chosen model's calls go through."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from django.conf import settings
from django.db import transaction

from mstar_runtime.calls.throttle import Turn, shared_throttle
from mstar_runtime.chat import BUILTIN, BUILTIN_MULTILINGUAL, Backend, Embedder, Reply
from mstar_runtime.door import Door
from mstar_runtime.endpoint import SHAPING, Endpoint, EndpointSettings
from mstar_runtime.endpoint.embedder import EmbeddingBackend
from mstar_runtime.local.downloads import parallel_calls
from mstar_runtime.local.embedder import local_embedder
from mstar_runtime.local.reader import builtin_reader
from mstar_runtime.local.reranker import local_reranker
from mstar_runtime.local.word_vectors import LEXICONS
from mstar_runtime.memory import Models
from providers.billing.db_thread import on_db_thread
from providers.billing.ledger import Charge
from providers.billing.prices import has_flex
from providers.billing.store import DatabaseStore
from providers.keys import key_of
from providers.models import Connection, ModelChoice
from providers.vectors import StoredEmbedder, VectorStore

OUTPUT_LIMITS = {"agent": 4_096, "judge": 4_096, "reflector": 16_384, "embedder": 0}


@contextmanager
def open_door(choice: ModelChoice, role: str, charge: Charge, *, afresh: bool = False) -> Iterator[Door]:
    """Open a model's door. With `afresh`, it replays only what this same piece of work has asked."""
    pace = choice.pace
    rate = (pace.per_minute or 0) if pace else 0
    throttle = shared_throttle(f"{choice.connection_id} {choice.name}", concurrency_of(choice), rate)
    store_class = VectorStore if role == "embedder" else DatabaseStore
    with closing(store_class(choice, role, charge)) as store:
        if afresh:
            store.namespace += f" {charge.work}"
        door = Door(_backend(choice, role, charge), store, throttle, settings.MSTAR_PATIENCE)
        if choice.builtin and charge.lease:  # steps that shared the cores evenly would all finish late
            door.turn = Turn(charge.lease.lane_id, charge.lease.job_id)
        if isinstance(store, VectorStore):
            store.key_of = door.key_of
        yield door


@contextmanager
def open_models(
    agent: ModelChoice,
    embedder: ModelChoice | None,
    charge: Charge,
    answerer: ModelChoice | None = None,
    system_prompt: str = "",
) -> Iterator[tuple[Models, Mapping[str, Reply]]]:
    """Yield the models that a memory needs, and the agent's replies by key, which fill in as they arrive."""
    with ExitStack() as stack:
        door = stack.enter_context(open_door(agent, "agent", charge))
        answering = stack.enter_context(open_door(answerer, "agent", charge, afresh=True)) if answerer else None
        name = embedder.name if embedder else BUILTIN
        vectors: Embedder = (
            StoredEmbedder(stack.enter_context(open_door(embedder, "embedder", charge)))
            if embedder and not embedder.builtin
            else local_embedder(name)
        )
        reranker = None if name == BUILTIN_MULTILINGUAL else local_reranker()
        models = Models.behind(
            door,
            vectors,
            builtin=agent.builtin,
            concurrency=max(concurrency_of(agent), concurrency_of(answerer or agent)),
            reranker=reranker,
            answerer=answering,
            system_prompt=system_prompt,
        )
        stores = (each.store for each in (door, answering) if each)
        yield (
            replace(models, lexicon=LEXICONS.get(name)),
            ChainMap(*(store.seen for store in stores if isinstance(store, DatabaseStore))),
        )


def concurrency_of(choice: ModelChoice) -> int:
    if choice.builtin:
        return parallel_calls()
    pace = choice.pace
    return int((pace and pace.concurrency) or settings.MSTAR_CONCURRENCY)


def endpoint_settings(connection: Connection, model: str, options: Mapping[str, object], role: str) -> EndpointSettings:
    shaping = {name: options[name] for name in SHAPING if name in options}
    return EndpointSettings(
        base_url=connection.base_url,
        model=model,
        api_key=key_of(connection),
        azure_api_version=connection.azure_api_version,
        max_tokens=int(str(options.get("max_tokens") or OUTPUT_LIMITS[role])),
        timeout=settings.MSTAR_TIMEOUT * (4 if role == "reflector" else 1),
        **shaping,  # type: ignore[arg-type]
    )


def _backend(choice: ModelChoice, role: str, charge: Charge) -> Backend:
    connection = choice.connection
    if connection is None:
        return builtin_reader()
    endpoint = endpoint_settings(connection, choice.name, choice.options, role)
    if role == "embedder":
        return EmbeddingBackend(endpoint)
    quirks = connection.quirks.get(choice.name, [])
    waited_for = charge.lease is None  # it is no job, so a command or a request is waiting
    return Endpoint(
        endpoint,
        quirks,
        lambda quirk: on_db_thread(_save_quirk, connection.pk, choice.name, quirk),
        flex=charge.account.flex and not waited_for and has_flex(choice),
    )


@transaction.atomic
def _save_quirk(connection_id: int, model: str, quirk: str) -> None:
    connection = Connection.objects.select_for_update(no_key=True).get(pk=connection_id)
    connection.quirks[model] = sorted({*connection.quirks.get(model, []), quirk})
    connection.save(update_fields=["quirks"])
