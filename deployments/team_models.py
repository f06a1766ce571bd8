"""A deployed version's models: the team's connections, with each call in the team's ledger and under its caps."""

import logging
from dataclasses import dataclass, field
from typing import Any

from django.db import Error as DatabaseError

from deployments import tallies
from mstar_runtime.calls.call_store import CallStore
from mstar_runtime.chat import BUILTIN, BUILTIN_EMBEDDERS, Reply, Request, Usage
from mstar_runtime.endpoint import OPENAI, EndpointSettings
from mstar_runtime.errors import Unavailable
from mstar_runtime.serving.models import Choice
from mstar_runtime.serving.scored import ScoredWith
from programs.models import Version
from providers import sources
from providers.billing.db_thread import on_db_thread
from providers.billing.ledger import Charge
from providers.billing.store import DatabaseStore
from providers.doors import endpoint_settings
from providers.lookups import fetcher_of
from providers.models import ModelChoice
from teams.errors import Refused

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TeamChoice(Choice):
    """Takes no model, key or source from the environment, which differs from one process to the next."""

    version: Version
    count_call: tallies.CallCounter = tallies.save_call
    charge: Charge
    paid: dict[str, ModelChoice]  # by role
    endpoints: dict[str, EndpointSettings] = field(repr=False)  # by model
    addresses: dict[str, str] = field(repr=False)  # by source

    def embedder_name(self, scored: ScoredWith) -> str:
        return self.embedding_model or scored.embedder or BUILTIN

    def endpoint(self, model: str, options: dict[str, Any]) -> EndpointSettings:
        return self.endpoints.get(model) or EndpointSettings(OPENAI, model, "")  # the built-in reader sends nothing

    def source_addresses(self) -> dict[str, str]:
        return self.addresses

    def metered(self, store: CallStore, role: str) -> CallStore:
        return _Metered(store, self, role) if role in self.paid else store


class _Metered:
    """Enters each attempt in the ledger. Its reply goes only to `store`, where a forgetting reaches it."""

    def __init__(self, store: CallStore, choice: TeamChoice, role: str) -> None:
        self.namespace, self.find = store.namespace, store.find
        self._store, self._model, self._role = store, choice.paid[role], role
        self._version, self._charge, self._count = choice.version, choice.charge, choice.count_call
        self._ledgers: dict[int, DatabaseStore] = {}  # by ticket

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        try:
            ledger = on_db_thread(DatabaseStore, self._model, self._role, self._charge)  # anew, as prices may change
            ticket = ledger.reserve("", request, worst)  # a key is a hash of the text, and no ledger line is forgotten
        except DatabaseError as error:
            logger.warning("A deployment cannot enter a call in the ledger: %s", error)
            raise Unavailable("The ledger cannot be written, so no model was called.") from None
        self._ledgers[ticket] = ledger
        return ticket

    def settle(
        self, ticket: int, key: str, request: Request, reply: Reply | None, *, keep: bool, maybe_billed: bool = False
    ) -> Reply | None:
        ledger = self._ledgers.pop(ticket)
        try:
            reply = ledger.settle(ticket, "", request, reply, keep=False, maybe_billed=maybe_billed)
            if reply:
                self._count(self._version, reply.usage.cost)
        except DatabaseError as error:  # the reply is paid for, so it is kept
            logger.warning("A deployment's call stays in the ledger as it was reserved: %s", error)
        return self._store.settle(ticket, key, request, reply, keep=keep)


def team_choice(version: Version, scored: ScoredWith, charge: Charge) -> TeamChoice:
    """Find the team's models and sources that a version was scored with."""
    paid = {}
    if scored.agent:
        paid["agent"] = _find(version, "agent", scored.agent, scored.options)
    if scored.embedder and scored.embedder not in BUILTIN_EMBEDDERS:
        paid["embedder"] = _find(version, "embedder", scored.embedder, {"embedding": True})
    granted = sources.named(version.team, scored.sources or [])
    return TeamChoice(
        model=paid["agent"].name if "agent" in paid else BUILTIN,
        sources=[source.name for source in granted],
        version=version,
        charge=charge,
        paid=paid,
        endpoints={
            model.name: endpoint_settings(model.connection, model.name, model.options, role)
            for role, model in paid.items()
            if model.connection
        },
        addresses={source.name: fetcher_of(source).address for source in granted},
    )


def _find(version: Version, role: str, name: str, options: dict[str, Any]) -> ModelChoice:
    """Return the team's model of this name, if it can on the connection that scored the program, with its options."""
    scored_on = set(version.program.evaluations.values_list(f"bench__{role}", flat=True))
    named = ModelChoice.objects.filter(team=version.team_id, name=name, connection__isnull=False)
    usable = [
        each for each in named.select_related("connection").order_by("pk") if each.offered or each.pk in scored_on
    ]
    if not usable:
        raise Refused(f"{version} needs the model {name}, which the team does not have. Add it on the Models page.")
    return max(usable, key=lambda each: (each.offered, each.pk in scored_on, each.options == options))
