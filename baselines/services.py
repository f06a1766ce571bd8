"""Adds, changes and removes a team's memory services, under the same rules as its connections."""

import os
import re

from django.db import transaction
from django.db.models import QuerySet

from baselines.kinds import KINDS
from programs import publishing
from programs.models import Entry, MemoryService, ScratchScope
from providers import keys
from providers.connections import checked_address, checked_key
from teams import audit
from teams.errors import Refused
from teams.models import Team, User


def offered(team: Team) -> QuerySet[MemoryService]:
    return MemoryService.objects.filter(team=team, removed=False).order_by("pk")


def environment_token() -> str:
    """Return MSTAR_MEMORY_TOKEN, for commands only: a server must not send its token to an address it is given."""
    return os.environ.get("MSTAR_MEMORY_TOKEN", "")


@transaction.atomic
def add(team: Team, name: str, address: str, token: str, by: User) -> MemoryService:
    publishing.check_name(name, "A memory's name")
    Team.objects.select_for_update(no_key=True).get(pk=team.pk)
    taken = (offered(team).filter(name=name), Entry.objects.filter(team=team, name=name))
    if name in KINDS.names() or any(rows.exists() for rows in taken):
        raise Refused(f"The team already has a memory named {name}. Choose another name.")
    service = MemoryService.objects.create(
        team=team, name=name, address=_checked(address), encrypted_token=keys.encrypt(checked_key(token))
    )
    audit.record(team, by, f"added the memory service {service}")
    return service


def at_address(team: Team, address: str, token: str) -> MemoryService:
    """Find or add the service at an address. Its token is kept, so that any worker can go on, and delete scopes."""
    address = _checked(address)
    about = {"name": address[:100], "address": address}
    service = offered(team).filter(**about).first() or MemoryService.objects.create(team=team, **about)
    follow(service, token)
    return service


def follow(service: MemoryService, token: str) -> None:
    """Give a command's token to a service that was named by its address. An admin's service keeps its own."""
    if token.strip() and service.name == service.address[:100]:
        service.encrypted_token = keys.encrypt(checked_key(token))
        service.save(update_fields=["encrypted_token"])


def set_token(service: MemoryService, token: str, by: User) -> None:
    if not token.strip():
        raise Refused("Enter the new token. Nothing was changed.")
    service.encrypted_token = keys.encrypt(checked_key(token))
    service.save(update_fields=["encrypted_token"])
    audit.record(service.team, by, f"changed the token of the memory service {service}")


def erase_token(service: MemoryService, by: User) -> None:
    MemoryService.objects.filter(pk=service.pk).update(encrypted_token="")
    audit.record(service.team, by, f"erased the token of the memory service {service}")


@transaction.atomic
def remove(service: MemoryService, by: User) -> list[str]:
    """Remove a service, and keep its scores. Return the scopes that it may still hold, which the audit trail keeps."""
    left = ScratchScope.objects.filter(program__service=service)
    if left.exclude(worker=None).exists():
        raise Refused(f"{service} is being scored. Stop that work first, or wait for it.")
    names = list(left.values_list("name", flat=True))
    left.delete()
    MemoryService.objects.filter(pk=service.pk).update(removed=True, encrypted_token="")
    held = f", which may still hold the scopes {', '.join(names)}" if names else ""
    audit.record(service.team, by, f"removed the memory service {service}{held}")
    return names


def _checked(address: str) -> str:
    """Return the address without the `/v1` that its routes begin with, or refuse it."""
    try:
        address = checked_address(address)
    except Refused:
        address = ""
    if not re.fullmatch(r"[^\s#?\x00-\x1f\x7f]{1,500}", address):
        raise Refused(
            "A memory's address must be like https://memory.example.com, with no name, password or query. "
            "Give its secret as the token."
        )
    return address.removesuffix("/v1")
