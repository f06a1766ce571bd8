"""Chooses a model for each role."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from providers.models import BUILTIN_READER, Connection, ModelChoice, Pace, Source
from teams.models import Team

PACING = ("concurrency", "per_minute")


@dataclass(frozen=True)
class Cast:
    """The model that plays each role."""

    agent: ModelChoice
    reflector: ModelChoice | None = None  # None is the rule-based one
    judge: ModelChoice | None = None  # None is the agent's model
    embedder: ModelChoice | None = None  # None is a built-in one: chosen from the data, or on a bench the fp32 one
    answerer: ModelChoice | None = None  # it gets the answers alone; None is the agent's model
    system_prompt: str = ""  # for the answers; empty is ours
    sources: tuple[Source, ...] = ()  # that programs may look things up in

    @property
    def paid(self) -> list[ModelChoice]:
        roles = (self.agent, self.reflector, self.judge, self.embedder, self.answerer)
        return [each for each in roles if each and not each.builtin]

    @property
    def agent_in_words(self) -> str:
        own = [f"answers by {self.answerer}"] if self.answerer else []
        if self.system_prompt:
            own.append("a custom system prompt")
        return f"{self.agent} ({'; '.join(own)})" if own else str(self.agent)


def choose(team: Team, connection: Connection | None, name: str, options: dict[str, Any] | None = None) -> ModelChoice:
    """Find or create a model with these options. Those that pace its calls are kept apart from its identity."""
    shaping = {key: value for key, value in (options or {}).items() if key not in PACING}
    if connection and (pacing := {key: value for key, value in (options or {}).items() if key in PACING}):
        Pace.objects.update_or_create(connection=connection, model=name, defaults=pacing)
    identity = json.dumps([team.pk, connection and connection.pk, name, shaping], sort_keys=True)
    defaults = {"team": team, "connection": connection, "name": name, "options": shaping}
    return ModelChoice.objects.get_or_create(digest=hashlib.sha256(identity.encode()).hexdigest(), defaults=defaults)[0]


def builtin_reader(team: Team) -> ModelChoice:
    return choose(team, None, BUILTIN_READER)


def builtin_embedder(team: Team, name: str) -> ModelChoice:
    return choose(team, None, name, {"embedding": True})
