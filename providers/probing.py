"""Asks an endpoint what it offers, and whether a model works, while a person waits."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace

from mstar_runtime.calls.structured import parse_fields, schema_of
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Field
from mstar_runtime.door import Door
from mstar_runtime.endpoint import list_models
from mstar_runtime.errors import ModelError
from providers.billing.ledger import Charge, open_account
from providers.doors import endpoint_settings, open_door
from providers.models import Connection, ModelChoice

LIST_SECONDS = 10
_FIELDS = (Field("city", {"type": "string"}), Field("year", {"type": "integer"}))


@dataclass(frozen=True)
class Probe:
    name: str
    ok: bool
    text: str
    doubtful: bool = False


def models_of(connection: Connection) -> list[str]:
    return list_models(replace(endpoint_settings(connection, "", {}, "agent"), timeout=LIST_SECONDS))


def test(choice: ModelChoice) -> list[Probe]:
    """Try a model with up to two small calls, which enter the ledger like any other."""
    account, embeds = open_account(choice.team, "Connection test", urgent=True), choice.options.get("embedding")
    with open_door(choice, "embedder" if embeds else "agent", Charge(account)) as door:
        door.patience = 2
        findings = [_try("Embeddings" if embeds else "Chat", door, _chat)]
        if findings[0].ok and not embeds:
            findings.append(_try("Structured output", door, _structured))
    account.lane.delete()
    quirks = Connection.objects.get(pk=choice.connection_id or 0).quirks.get(choice.name)
    if quirks:
        findings.append(Probe("Adapted", True, f"The endpoint {', '.join(quirks)}. Mstar works around that."))
    return findings


def _try(name: str, door: Door, attempt: Callable[[Door], float]) -> Probe:
    try:
        return Probe(name, True, f"It answered in {attempt(door):.1f} s.")
    except ModelError as error:
        return Probe(name, False, str(error))


def _chat(door: Door) -> float:
    request = Request((Message("user", "Reply with the one word: ready"),), "test", repeat=secrets.randbits(48))
    return door.ask(request).usage.seconds


def _structured(door: Door) -> float:
    prompt = "The workshop moved to Leeds in 2024. Reply with a JSON object that has the keys city and year."
    request = Request((Message("user", prompt),), "test", schema_of("Move", _FIELDS), repeat=secrets.randbits(48))
    return door.ask_for(request, lambda text: parse_fields(text, _FIELDS))[1].usage.seconds
