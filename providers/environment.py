"""The models that the environment names."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from mstar_runtime.chat import BUILTIN_EMBEDDERS
from mstar_runtime.endpoint import OPENAI
from mstar_runtime.endpoint.settings import EFFORTS
from providers import keys
from providers.choices import Cast, builtin_embedder, builtin_reader, choose
from providers.connections import checked_address, checked_key
from providers.models import Connection, ModelChoice, Price
from teams.errors import Refused
from teams.models import Team


def cast_from_environment(team: Team) -> Cast:
    """A key alone chooses nothing, so it is neither saved nor spent until a model is named."""
    names = [os.environ.get(f"MSTAR_{role}_MODEL", "").strip() for role in ("AGENT", "REFLECTOR", "JUDGE", "EMBEDDING")]
    local = builtin_embedder(team, names[3]) if names[3] in BUILTIN_EMBEDDERS else None
    hosted = any(names[:3] if local else names)
    connection = _environment_connection(team, os.environ.get("OPENAI_BASE_URL") or OPENAI) if hosted else None
    options = _options()
    agent, reflector, judge = (choose(team, connection, name, options) if name else None for name in names[:3])
    embedder = local or (choose(team, connection, names[3], {"embedding": True}) if names[3] else None)
    if connection:
        _save_prices(connection, os.environ.get("MSTAR_PRICES", ""))
    return Cast(agent or builtin_reader(team), reflector, judge, embedder)


def followed(cast: Cast, *, rename: bool) -> Cast:
    """The same cast at the environment's present address and key, where it came from the environment.

    The reflector also follows a new name and reasoning effort, as do the others with `rename`. All follow a new
    output limit, and keep their stored replies.
    """
    if not any(each.connection and each.connection.from_environment for each in cast.paid):
        return cast
    team = cast.agent.team
    named = cast_from_environment(team)

    def follow(old: ModelChoice | None, new: ModelChoice | None, take_name: bool) -> ModelChoice | None:
        if not (old and old.connection and old.connection.from_environment):
            return old
        address = os.environ.get("OPENAI_BASE_URL") or (OPENAI if old.connection.base_url == OPENAI else "")
        if not address:  # a key that lies in the environment is for OpenAI, and must not go to this run's endpoint
            return old
        name = new.name if take_name and new and not new.builtin else old.name
        return choose(team, _environment_connection(team, address), name, _followed_options(old.options, take_name))

    agent = follow(cast.agent, named.agent, rename) or cast.agent
    judge = follow(cast.judge, named.judge or named.agent, rename)
    return Cast(
        agent, follow(cast.reflector, named.reflector, True), judge, follow(cast.embedder, named.embedder, rename)
    )


def _options() -> dict[str, Any]:
    limit = os.environ.get("MSTAR_OUTPUT_TOKENS", "").strip()
    if limit and not (limit.isdecimal() and int(limit) > 0):
        raise Refused(f"MSTAR_OUTPUT_TOKENS must be a whole number of 1 or more, not {limit!r}.")
    effort = os.environ.get("MSTAR_REASONING_EFFORT", "").strip().lower()
    if effort and effort not in EFFORTS:
        raise Refused(f"MSTAR_REASONING_EFFORT must be one of {', '.join(EFFORTS)}, not {effort!r}.")
    given = {"max_tokens": limit and int(limit), "reasoning_effort": effort}
    return {name: value for name, value in given.items() if value}


def _followed_options(old: dict[str, Any], take_effort: bool) -> dict[str, Any]:
    named, options = ({} if old.get("embedding") else _options()), dict(old)
    if take_effort and "reasoning_effort" in named:
        options["reasoning_effort"] = named["reasoning_effort"]
    if (limit := named.get("max_tokens")) and limit != old.get("output_limit", old.get("max_tokens")):
        options["output_limit"] = limit
    return options


def _environment_connection(team: Team, address: str) -> Connection:
    address = checked_address(address)
    key = checked_key(os.environ.get("OPENAI_API_KEY", ""))
    same = {"team": team, "base_url": address, "from_environment": True}
    connection = Connection.objects.filter(**same).first() or Connection(name=urlsplit(address).netloc, **same)
    if key:
        connection.encrypted_key = keys.encrypt(key)
    connection.save()
    return connection


def _save_prices(connection: Connection, setting: str) -> None:
    for entry in filter(None, map(str.strip, setting.split(","))):
        found = re.fullmatch(r"(.{1,200})=(\d*\.?\d+)/(\d*\.?\d+)", entry)
        if not found:
            raise Refused(f"MSTAR_PRICES takes model=input/output, in dollars a million tokens, not {entry!r}.")
        prices = {"team": connection.team, "input": float(found[2]), "output": float(found[3])}
        Price.objects.update_or_create(connection=connection, model=found[1], defaults=prices)
