"""Checks the models that work is about to use against their endpoint's own list.

It only ever warns. Gateways, aliases and local servers answer to names that they do not list.
"""

import difflib
import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date

from django.core.cache import cache
from django.db import transaction
from django.utils import timezone

from mstar_runtime.endpoint.failures import Complaint
from mstar_runtime.endpoint.transport import exchange
from mstar_runtime.errors import ModelError
from providers.doors import endpoint_settings
from providers.models import Connection, ModelChoice
from teams.errors import Refused

WAIT_SECONDS = 3
KEPT_SECONDS = 600
Listing = dict[str, date | None]  # each model's shutdown date; empty where there is no list
_KEY_REFUSED = ""  # no model has this name

_asking: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)


def warnings(models: Iterable[ModelChoice]) -> list[str]:
    """Warn of models that are unlisted or shutting down. Inside a transaction, only cached lists are used."""
    if os.environ.get("MSTAR_CHECK_MODELS") == "0":
        return []
    found = (_warning(model, _listing(model.connection)) for model in models if model.connection)
    return list(dict.fromkeys(filter(None, found)))


def _warning(model: ModelChoice, listing: Listing) -> str:
    if listing.keys() == {_KEY_REFUSED}:
        return f"{model.connection} refused its API key when Mstar asked for its models. Check the key."
    listed = _listed_as(model.name, listing)
    if listed is None:
        return _unlisted(model, listing) if _would_be_listed(model, listing) else ""
    if (day := listing[listed]) is None:
        return ""
    when = f"{day.day} {day:%B %Y}"
    if day <= timezone.now().date():
        return f"{model} has passed its shutdown date, {when}. Choose a current model."
    return f"{model} will be shut down on {when}. After that, work that uses it cannot go on or be repeated."


def _listed_as(name: str, listing: Listing) -> str | None:
    """Find the name in the list. Gemini lists `models/name`, Ollama adds `:latest`, and OpenRouter takes `:nitro`."""
    spellings = [name, f"models/{name}", f"{name}:latest", *([name.rpartition(":")[0]] if "/" in name else [])]
    return next((each for each in spellings if each in listing), None)


def _would_be_listed(model: ModelChoice, listing: Listing) -> bool:
    """Return whether the list should hold the model. A gateway may list a pattern, or leave its embedders out."""
    if not listing or any("*" in name for name in listing):
        return False
    return not model.options.get("embedding") or any("embed" in name.lower() for name in listing)


def _unlisted(model: ModelChoice, listing: Listing) -> str:
    near = difflib.get_close_matches(model.name, [name for name, day in listing.items() if day is None])
    advice = f" The nearest names are {', '.join(near)}." if near else ""
    return f"{model.connection} does not list {model}, so it may be misspelt or shut down.{advice}"


def _listing(connection: Connection) -> Listing:
    if connection.azure_api_version or connection.provider == "azure":  # it lists base models, not deployments
        return {}
    key = "models " + connection.base_url + connection.encrypted_key
    key = hashlib.sha256(key.encode()).hexdigest()
    if transaction.get_connection().in_atomic_block:
        return cache.get(key) or {}
    with _asking[connection.pk]:
        return cache.get_or_set(key, lambda: _ask(connection), KEPT_SECONDS) or {}


def _ask(connection: Connection) -> Listing:
    try:
        answer = exchange(replace(endpoint_settings(connection, "", {}, "agent"), timeout=WAIT_SECONDS), "/models")
    except (ModelError, Refused):
        return {}
    if isinstance(answer, Complaint) and answer.status == 401:
        return {_KEY_REFUSED: None}
    whole = isinstance(answer, dict) and not answer.get("has_more")  # a page of a list proves no absence
    rows = answer.get("data") if isinstance(answer, dict) and whole else None
    models = [row for row in rows if isinstance(row, dict) and row.get("id")] if isinstance(rows, list) else []
    return {str(row["id"]): _day(row.get("shutdown_date")) for row in models}


def _day(given: object) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(str(given)[:10])
    return None
