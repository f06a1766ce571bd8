"""Reads the models that environment variables name."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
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

OWN_ENDPOINT = " (answers)"  # ends the name of the connection that MSTAR_ANSWER_BASE_URL makes
VARIABLES = {
    "agent": "MSTAR_AGENT_MODEL",
    "reflector": "MSTAR_REFLECTOR_MODEL",
    "judge": "MSTAR_JUDGE_MODEL",
    "embedder": "MSTAR_EMBEDDING_MODEL",
    "answerer": "MSTAR_ANSWER_MODEL",
}


def configured_among(models: Sequence[ModelChoice]) -> dict[str, ModelChoice]:
    """Return the model that the environment names for each role, or else the first chat model for the main two."""
    named = {role: model for role in VARIABLES for model in models if _is_named_for(role, model)}
    chatting = [model for model in models if not model.options.get("embedding")]
    if chatting and named.keys() <= {"embedder"}:
        named |= {"agent": chatting[0], "reflector": chatting[0]}
    return named


def _is_named_for(role: str, model: ModelChoice) -> bool:
    """Say whether the environment names this model for the role. The answerer's endpoint may serve the same name."""
    if model.name != os.environ.get(VARIABLES[role], "").strip():
        return False
    if model.connection is None:
        return model.builtin
    if role == "answerer" and os.environ.get("MSTAR_ANSWER_BASE_URL", "").strip():
        return model.connection.name.endswith(OWN_ENDPOINT)
    return model.connection.from_environment


def cast_from_environment(team: Team) -> Cast:
    """Return the environment's model for each role. A key is neither saved nor spent until a model is named."""
    names = [os.environ.get(VARIABLES[role], "").strip() for role in ("agent", "reflector", "judge")]
    embedding = os.environ.get(VARIABLES["embedder"], "").strip()
    local = builtin_embedder(team, embedding) if embedding in BUILTIN_EMBEDDERS else None
    hosted = any(names) or (embedding and not local)
    connection = _environment_connection(team, os.environ.get("OPENAI_BASE_URL") or OPENAI) if hosted else None
    options = _options()
    agent, reflector, judge = (choose(team, connection, name, options) if name else None for name in names)
    embedder = local or (choose(team, connection, embedding, {"embedding": True}) if embedding else None)
    answerer = _answerer(team)
    for each in filter(None, [connection, answerer.connection if answerer else None]):
        _save_prices(each, os.environ.get("MSTAR_PRICES", ""))
    return Cast(agent or builtin_reader(team), reflector, judge, embedder, answerer)


def followed(cast: Cast, *, rename: bool) -> Cast:
    """Return a resumed run's models, updated to the address and key that the environment has now.

    Only models that came from the environment change. The reflector also takes a new model name and reasoning effort,
    as do the others with `rename`. All take a new output limit, and keep their stored replies.
    """
    if not any(map(is_from_environment, cast.paid)):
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
    reflector, embedder = follow(cast.reflector, named.reflector, True), follow(cast.embedder, named.embedder, rename)
    answerer = _followed_answerer(cast.answerer, named.answerer, rename) or follow(cast.answerer, None, False)
    return replace(cast, agent=agent, reflector=reflector, judge=judge, embedder=embedder, answerer=answerer)


def is_from_environment(model: ModelChoice) -> bool:
    connection = model.connection
    return bool(connection and (connection.from_environment or connection.name.endswith(OWN_ENDPOINT)))


def _answerer(team: Team) -> ModelChoice | None:
    """Return the model for the answers, at its own address or else the provider's. It takes no reasoning effort."""
    name, address, key = (
        os.environ.get(f"MSTAR_ANSWER_{each}", "").strip() for each in ("MODEL", "BASE_URL", "API_KEY")
    )
    if address and not name:
        raise Refused("MSTAR_ANSWER_BASE_URL is set, but MSTAR_ANSWER_MODEL is not. Name the model that answers there.")
    if not name:
        return None
    if key and not address:
        raise Refused("MSTAR_ANSWER_API_KEY is set, but MSTAR_ANSWER_BASE_URL is not. Give the address that it is for.")
    if address:
        connection = _own_connection(team, checked_address(address), checked_key(key))
    else:
        connection = _environment_connection(team, os.environ.get("OPENAI_BASE_URL") or OPENAI)
    options = {option: value for option, value in _options().items() if option == "max_tokens"}
    return choose(team, connection, name, options)


def _own_connection(team: Team, address: str, key: str) -> Connection:
    """Return the answerer's connection. It is never the provider's, even at one address, so their keys stay apart."""
    same = {"team": team, "base_url": address, "name": urlsplit(address).netloc[:80] + OWN_ENDPOINT}
    return _saved_with_key(Connection.objects.filter(**same).first() or Connection(**same), key)


def _followed_answerer(old: ModelChoice | None, new: ModelChoice | None, rename: bool) -> ModelChoice | None:
    """Move the answerer to its present address. A run never gains or loses one, as all its scores need the same."""
    if not (old and new and is_from_environment(old) and (rename or old.name == new.name)):
        return None
    if not os.environ.get("MSTAR_ANSWER_BASE_URL", "").strip():  # leaving it out does not move it to the provider
        return None
    return choose(old.team, new.connection, new.name, _followed_options(old.options, False))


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
    return _saved_with_key(connection, key)


def _saved_with_key(connection: Connection, key: str) -> Connection:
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
