"""The free checks: static ones, then a sandboxed run on made-up episodes with no real model."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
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
    Episode(
        "2",
        'Ben: The "north" door is stuck (again).\nAna: I\'ll call the fitter.',
        datetime(2025, 3, 9, 14, 30),
        metadata={"topic": "stuck door"},
    ),
    Episode("3", "Ana: The fitter came, and the door works.", datetime(2025, 4, 1), outcome="success"),
)
_UNDATED = Episode("4", "Ben: The south window needs a new latch.")
_DELETED, _ITS_OWN_WORD = _EPISODES[1], "stuck"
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
    launch = partial(
        Sandbox,
        source,
        complete=_stand_in_reply,
        embedder=_StandInEmbedder(),
        ceiling=ceiling,
        sources=_StandInSources(),
    )
    try:
        with launch() as sandbox:
            findings = _exercise(source, sandbox)
            if sandbox.declaration.deletes and not findings:
                findings = _deleting(source, launch)
            findings = findings or _undated(source, sandbox)
            findings = [*_refused_limits(sandbox.declaration), *findings]
            return Report((*static.findings, *findings), sandbox.declaration)
    except ProgramError as error:
        return Report((*static.findings, Finding(error.message, error.line, "error")))


def require_valid(program: Program) -> None:
    program.require_source()
    if error := vet(program.source).error:
        raise Refused(f"{program} is invalid: {error}")


def _exercise(source: str, sandbox: Sandbox) -> list[Finding]:
    if findings := _write(source, sandbox, _EPISODES):
        return findings
    reads = _read(source, sandbox)
    if findings := [finding for outcome in reads for finding in _findings("read", outcome)]:
        return findings[:1]
    unknown = {cited for outcome in reads for cited in outcome.sources} - {episode.id for episode in _EPISODES}
    words = "`toolkit.cite` was given {!r}, which is no episode's id. Keep `toolkit.episode.id` in `write`."
    return [Finding(words.format(each[:60]), None, "warning") for each in sorted(unknown)[:1]]


def _undated(source: str, sandbox: Sandbox) -> list[Finding]:
    """Try an episode with no time. It only warns, since a served memory dates each write and most datasets do too."""
    words = "It fails on an episode with no time, whose `toolkit.episode.time` is None: {}"
    findings = _write(source, sandbox, [_UNDATED])
    return [replace(each, message=words.format(each.message), severity="warning") for each in findings]


def _write(source: str, sandbox: Sandbox, episodes: Sequence[Episode]) -> list[Finding]:
    for episode in episodes:
        item = _values(sandbox.declaration.item_fields, episode.text) if uses_item(source) else None
        if findings := _findings("write", sandbox.write(item, episode)):
            return findings
    return _findings("consolidate", sandbox.consolidate())


def _read(source: str, sandbox: Sandbox) -> list[Outcome]:
    fields = sandbox.declaration.query_fields
    queries = [_values(fields, question) if uses_query(source) else None for question in _QUESTIONS]
    return sandbox.read(queries, None, [[Message("user", question)] for question in _QUESTIONS])


def _deleting(source: str, launch: Callable[[], Sandbox]) -> list[Finding]:
    """Check that `delete` undoes a write. A served memory trusts it to forget, so a failure is an error."""
    with launch() as deleted, launch() as without:
        _write(source, deleted, _EPISODES)
        _write(source, without, [episode for episode in _EPISODES if episode is not _DELETED])
        if findings := _findings("delete", deleted.delete(_DELETED.id)):
            return findings
        ours, theirs = ([(each.text, each.error) for each in _read(source, box)] for box in (deleted, without))
        if ours != theirs:
            problem = "`read` differs from that of a memory which never had the episode"
        elif _holds_the_word(deleted) and not _holds_the_word(without):
            problem = "the memory still holds the episode's words"
        else:
            return []
    return [Finding(f"After `delete`, {problem}. Make `delete` undo all that `write` did, or remove the method.")]


def _holds_the_word(sandbox: Sandbox) -> bool:
    held = sandbox.checkpoint() or repr(sandbox.snapshot()).encode()
    return _ITS_OWN_WORD.encode() in held


def _findings(method: str, outcome: Outcome) -> list[Finding]:
    """Report a method's error. After a stand-in's reply it only warns, unless the program broke its budget."""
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


class _StandInSources:
    """Sources that answer to any name, since a program is checked before it is granted any."""

    names = ("example",)

    def lookup(self, source: str, query: str) -> Reply:
        return Reply('["Mill Road: a street by the river."]')
