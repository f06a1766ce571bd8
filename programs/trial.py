"""The free checks: static ones, then a sandboxed run on made-up episodes with no real model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mstar_runtime.analysis import uses_item, uses_query
from mstar_runtime.chat import Message, Reply, Request
from mstar_runtime.contract import ASKABLE_LIMITS, CEILING, Declaration, Episode, Field, Limits, Outcome, kind_of
from mstar_runtime.errors import ProgramError
from mstar_runtime.sandbox import Sandbox
from programs.checks import Finding, check
from programs.models import Program
from teams.errors import Refused

_EPISODES = (
    Episode("1", "Ana: We moved the workshop to Mill Road.\nBen: It's 40% larger, isn't it?", datetime(2025, 3, 2, 9)),
    Episode("2", 'Ben: The "north" door is stuck (again).\nAna: I\'ll call the fitter.', datetime(2025, 3, 9, 14, 30)),
    Episode("3", "Ana: The fitter came, and the door works.", datetime(2025, 4, 1), outcome="success"),
)
_QUESTIONS = ("Where is Ana's workshop?", 'What was wrong with the "north" door (in March)?')


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    declaration: Declaration | None = None

    @property
    def error(self) -> str:
        return "\n".join(str(finding) for finding in self.findings if finding.severity == "error")

    @property
    def warnings(self) -> list[str]:
        return [str(finding) for finding in self.findings if finding.severity == "warning"]


def vet(source: str, ceiling: Limits = CEILING) -> Report:
    static = Report(tuple(check(source)))
    if static.error:
        return static
    try:
        with Sandbox(source, complete=_stand_in_reply, embedder=_StandInEmbedder(), ceiling=ceiling) as sandbox:
            findings = [*_refused_limits(sandbox.declaration), *_exercise(source, sandbox)]
            return Report((*static.findings, *findings), sandbox.declaration)
    except ProgramError as error:
        return Report((*static.findings, Finding(error.message, error.line, "error")))


def require_valid(program: Program) -> None:
    if error := vet(program.source).error:
        raise Refused(f"{program} is invalid: {error}")


def _exercise(source: str, sandbox: Sandbox) -> list[Finding]:
    declaration = sandbox.declaration
    for episode in _EPISODES:
        item = _values(declaration.item_fields, episode.text) if uses_item(source) else None
        if findings := _findings("write", sandbox.write(item, episode)):
            return findings
    if findings := _findings("consolidate", sandbox.consolidate()):
        return findings
    queries = [_values(declaration.query_fields, question) if uses_query(source) else None for question in _QUESTIONS]
    conversations = [[Message("user", question)] for question in _QUESTIONS]
    return [
        finding for outcome in sandbox.read(queries, None, conversations) for finding in _findings("read", outcome)
    ][:1]


def _findings(method: str, outcome: Outcome) -> list[Finding]:
    """After a model call, the fault may lie with the stand-in's reply, so it only warns; a broken budget never does."""
    if not outcome.error:
        return []
    place, _, rest = outcome.error.partition(": ")
    line = int(place[5:]) if place.startswith("line ") and place[5:].isdecimal() else None
    message = f"{rest if line else outcome.error} (in `{method}`, during the trial run)"
    if outcome.calls and "Budget" not in outcome.error:
        return [Finding(f"{message}. The model's reply was a stand-in, but a real one can be as odd.", line, "warning")]
    return [Finding(message, line, "error")]


def _refused_limits(declaration: Declaration) -> list[Finding]:
    asked, granted = vars(declaration.asked), vars(declaration.granted)
    return [
        Finding(f"LIMITS asks for {name} = {asked[name]:,}, and is granted {granted[name]:,}.", None, "warning")
        for name in ASKABLE_LIMITS
        if asked[name] > granted[name]
    ]


def _values(fields: Sequence[Field], text: str) -> dict[str, Any]:
    return {field.name: _value(field.type, text) for field in fields}


def _value(schema: dict[str, Any], text: str) -> Any:
    kind = kind_of(schema)
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "array":
        return [_value(schema.get("items") or {}, text)]
    return {"integer": 3, "number": 0.5, "boolean": True, "object": {}}.get(kind, text)


def _stand_in_reply(request: Request) -> Reply:
    return Reply("{}", key="trial")


class _StandInEmbedder:
    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [[byte / 255 - 0.5 for byte in hashlib.shake_128(text.encode()).digest(384)] for text in texts]
