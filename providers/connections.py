"""Saves and removes a team's connections, and offers models from them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef, Q, QuerySet

from mstar_runtime.endpoint import OPENAI
from mstar_runtime.endpoint.quirks import IGNORES_JSON_SCHEMA
from providers import keys
from providers.choices import choose
from providers.models import Call, Connection, ModelChoice, Pace, Price
from teams import audit
from teams.errors import Refused
from teams.models import Team, User
from workers.models import Job, Lane


def save(connection: Connection, key: str, by: User, *, keyless: bool = False) -> None:
    """Save a connection. A saved key never follows it to another address, where it could be read."""
    connection.base_url = checked_address(connection.base_url)
    before = Connection.objects.filter(pk=connection.pk).first()
    if before and before.base_url != connection.base_url:
        if before.encrypted_key and not (key.strip() or keyless):
            raise Refused("The address has changed, so enter the key again, or say that the new endpoint needs none.")
        connection.quirks, connection.from_environment = {}, False
    if key.strip() or keyless:
        connection.encrypted_key = keys.encrypt(checked_key(key))
    connection.save()
    audit.record(connection.team, by, f"{'changed' if before else 'added'} the connection {connection}")


@transaction.atomic
def delete(connection: Connection, by: User) -> str:
    """Remove a connection, and say what happened. One that any work names only loses its key, so no work is lost."""
    audit.record(connection.team, by, f"removed the connection {connection}")
    if not in_use(connection):
        connection.choices.all().delete()
        connection.delete()
        return "The connection is removed."
    connection.choices.update(offered=False)
    Connection.objects.filter(pk=connection.pk).update(encrypted_key="")
    return "Its key is erased, and its models are no longer offered. It stays listed, and no work is deleted."


def in_use(connection: Connection) -> bool:
    """Return whether a row of any app names one of the connection's models."""
    return any(
        relation.field.model._default_manager.filter(**{f"{relation.field.name}__connection": connection}).exists()
        for relation in ModelChoice._meta.get_fields(include_hidden=True)
        if isinstance(relation, ManyToOneRel)
    )


def work_under_way(connection: Connection) -> list[str]:
    """Return the names of unfinished work that has called the connection."""
    calls = Call.objects.filter(account__lane=OuterRef("pk"), connection_id=connection.pk)
    unfinished = Job.objects.filter(Q(due=True) | Q(lane__paused=True))
    lanes = Lane.objects.filter(pk__in=unfinished.values("lane"), team=connection.team)
    return sorted(set(lanes.filter(Exists(calls)).values_list("label", flat=True)))


@transaction.atomic
def offer(
    connection: Connection, name: str, options: Mapping[str, Any], price: Mapping[str, float | None], by: User
) -> ModelChoice:
    choice = choose(connection.team, connection, name, dict(options))
    ModelChoice.objects.filter(pk=choice.pk).update(offered=True)
    if any(value is not None for value in price.values()):
        set_price(choice, price, by)
    note_known_quirks(connection, name)
    audit.record(connection.team, by, f"offered the model {choice.label}")
    return choice


def note_known_quirks(connection: Connection, name: str) -> None:
    if connection.provider == "anthropic" and name not in connection.quirks:
        connection.quirks[name] = [IGNORES_JSON_SCHEMA]
        connection.save(update_fields=["quirks"])


def set_price(choice: ModelChoice, price: Mapping[str, float | None], by: User) -> None:
    """Set the team's own price for a model. With no amounts, its list price applies again."""
    if (price["input"] is None) != (price["output"] is None):
        raise Refused("Give a price for both input and output, or for neither.")
    if price["input"] is None and price.get("cached_input") is not None:
        raise Refused("A price for cached input needs prices for input and output too.")
    same: dict[str, Any] = {"connection": choice.connection, "model": choice.name}
    if price["input"] is None:
        Price.objects.filter(**same).delete()
    else:
        Price.objects.update_or_create(**same, defaults={"team": choice.team, **price})
    audit.record(choice.team, by, f"set the price of {choice}")


def set_pace(choice: ModelChoice, concurrency: int | None, per_minute: int | None, by: User) -> None:
    """Set how fast a model is called. Running work slows down from its next call, or speeds up from its next step."""
    limits = {"concurrency": concurrency, "per_minute": per_minute}
    Pace.objects.update_or_create(connection=choice.connection, model=choice.name, defaults=limits)
    audit.record(choice.team, by, f"changed how fast {choice} is called")


def offered(team: Team) -> QuerySet[ModelChoice]:
    hosted = ModelChoice.objects.filter(team=team, offered=True).exclude(connection=None)
    return hosted.select_related("connection").order_by("pk")


def checked_address(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        host, _ = parts.hostname, parts.port
    except ValueError as error:
        raise Refused(f"The endpoint's address cannot be read: {error}.") from None
    if parts.username or parts.password or parts.query:
        raise Refused("The endpoint's address must hold no name, password or query. Give the key as the API key.")
    if parts.scheme not in ("http", "https") or not host:
        raise Refused(f"The endpoint's address must be like {OPENAI}, not {url!r}.")
    return url.strip().rstrip("/")


def checked_key(key: str) -> str:
    if not (key.strip().isascii() and key.strip().isprintable()):
        raise Refused("The API key holds a character that no key has. Copy it again from the provider.")
    return key.strip()
