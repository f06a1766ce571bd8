"""Adds, finds and tests a team's outside sources, in which a program may look things up."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from django.db import transaction
from django.db.models import QuerySet

from mstar_runtime.chat import Message, Request
from mstar_runtime.errors import ModelError
from mstar_runtime.sources import addresses
from mstar_runtime.sources.granted import STAGE
from mstar_runtime.text import counted, one_line, shorten
from providers import keys
from providers.lookups import fetcher_of
from providers.models import Source
from providers.probing import Probe
from teams import audit
from teams.errors import Refused
from teams.models import Team, User

T = TypeVar("T")
WARNING = "A program writes its own queries, so it can send a granted source any text of the dataset, sealed cases too."


def offered(team: Team) -> QuerySet[Source]:
    return Source.objects.filter(team=team, removed=False).order_by("pk")


@transaction.atomic
def add(team: Team, name: str, address: str, by: User) -> Source:
    name, address = _refusing(lambda: (addresses.checked_name(name), addresses.checked_address(address)))
    Team.objects.select_for_update(no_key=True).get(pk=team.pk)
    if offered(team).filter(name=name, from_environment=False).exists():
        raise Refused(f"The team already has a source named {name}. Choose another name, or remove that one.")
    source = _create(team, name, address, from_environment=False)
    audit.record(team, by, f"added the source {source.label}")
    return source


def remove(source: Source, by: User) -> None:
    Source.objects.filter(pk=source.pk).update(removed=True, encrypted_address="")
    audit.record(source.team, by, f"removed the source {source.label}")


def named(team: Team, names: Sequence[str]) -> tuple[Source, ...]:
    """Return the team's sources with these names. Of two with one name, an admin's comes before the environment's."""
    known = {source.name: source for source in offered(team).order_by("-from_environment", "pk")}
    if unknown := [name for name in names if name not in known]:
        has = f"It has: {', '.join(known)}." if known else "An admin can add one on the Models page."
        raise Refused(f"The team has no source {unknown[0][:60]!r}. {has}")
    return tuple(known[name] for name in dict.fromkeys(names))


def for_command(team: Team, names: Sequence[str]) -> tuple[Source, ...]:
    """Return the sources with these names: those of MSTAR_SOURCES, or else the team's."""
    given = _refusing(addresses.from_environment)
    return tuple(
        _of_environment(team, name, given[name]) if name in given else named(team, [name])[0]
        for name in dict.fromkeys(names)
    )


def test(source: Source, query: str) -> Probe:
    if not (query := one_line(query)[:300]):
        return Probe("Lookup", False, "Type a few words to look up.")
    try:
        reply = fetcher_of(source).send(Request((Message("user", query),), STAGE))
    except ModelError as error:
        return Probe("Lookup", False, str(error))
    texts = json.loads(reply.text)
    first = f"The first is: {shorten(one_line(texts[0]), 300)}" if texts else "Try words that it knows."
    return Probe("Lookup", True, f"It gave {counted(len(texts), 'text')} in {reply.usage.seconds:.2f} s. {first}")


@transaction.atomic
def _of_environment(team: Team, name: str, address: str) -> Source:
    Team.objects.select_for_update(no_key=True).get(pk=team.pk)
    same = (each for each in offered(team).filter(name=name) if _is_at(each, address))
    return next(same, None) or _create(team, name, address, from_environment=True)


def _is_at(source: Source, address: str) -> bool:
    try:
        return fetcher_of(source).address == address
    except ModelError:  # it was saved under another secret key
        return False


def _create(team: Team, name: str, address: str, *, from_environment: bool) -> Source:
    where = {"host": addresses.host_of(address)[:300], "encrypted_address": keys.encrypt(address)}
    return Source.objects.create(team=team, name=name, from_environment=from_environment, **where)


def _refusing(check: Callable[[], T]) -> T:
    try:
        return check()
    except addresses.BadSource as error:
        raise Refused(str(error)) from None
