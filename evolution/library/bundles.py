"""A program with its ancestors and their scores, as one file for another Mstar."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

import pydantic
from django.db import transaction

from benchmarks.evaluation import system_prompts
from evolution.library import published
from evolution.library.scores import ReportedScore, Short, as_reported, reported_scores, scores_of
from evolution.models import Run
from mstar_runtime.serving.scored import ScoredWith
from mstar_runtime.text import clean
from programs.catalogue import numbered
from programs.checks import check
from programs.models import Program
from programs.publishing import lineage
from programs.trial import Report, vet
from providers.models import ModelChoice
from teams import audit
from teams.errors import Refused
from teams.models import Team, User

BUNDLE_FORMAT = 2
MAX_BUNDLE_BYTES = 50 * 1024**2
WARNING = (
    "This bundle holds the source and title of the program and of each ancestor, and the names of your datasets. "
    "A model may have copied your data into a source or a title. Read them before the file leaves your team."
)


def _checked(models: ScoredWith) -> ScoredWith:
    """Return a bundle's models with their texts cleaned, or raise ValueError."""
    if any(most < 0 for most in models.limits.values()):
        raise ValueError("a limit is below 0")
    try:
        prompt = models.system_prompt and system_prompts.checked(models.system_prompt)
    except Refused as error:
        raise ValueError(str(error)) from None
    short = pydantic.TypeAdapter(Short).validate_python
    return replace(
        models,
        agent=models.agent and short(models.agent),
        options={short(name): value for name, value in models.options.items()},
        embedder=models.embedder and short(models.embedder),
        answerer=models.answerer and short(models.answerer),
        system_prompt=prompt,
        sources=models.sources and [short(name) for name in models.sources],
    )


@dataclass(frozen=True)
class _Bundled:
    name: Short
    title: Short
    source: Annotated[str, pydantic.AfterValidator(clean)]
    writer: Short = ""
    approver: Short = ""
    scores: tuple[ReportedScore, ...] = ()
    models: Annotated[ScoredWith, pydantic.AfterValidator(_checked)] | None = None  # since format 2


@dataclass(frozen=True)
class _Bundle:
    format: Literal["mstar-bundle"]
    version: int
    lineage: Annotated[list[_Bundled], pydantic.Field(min_length=1, max_length=2_000)]  # from the seed down
    warning: str = ""


def bundle(program: Program) -> str:
    """Return the program's bundle as JSON. It leaves the team, so it names no member."""
    program.require_source()
    models = {str(model) for model in ModelChoice.objects.filter(team=program.team_id)}
    members = [_bundled(each, models) for each in lineage(program)]
    warning = WARNING
    if any(each.models and each.models.system_prompt for each in members):
        warning += " It also holds your system prompt."
    return json.dumps(asdict(_Bundle("mstar-bundle", BUNDLE_FORMAT, members, warning)), indent=1)


def _bundled(program: Program, models: set[str]) -> _Bundled:
    snapshot = published.snapshot_of(program)
    later = [score for score in scores_of(program) if score not in snapshot.scores]
    return _Bundled(
        program.name,
        program.title,
        program.source,
        _writer(program, models),
        "a person" if program.approver else "",
        (*snapshot.scores, *later, *reported_scores(program)),
        snapshot.models,
    )


def _writer(program: Program, models: set[str]) -> str:
    """Name the program's writer if it is a model or a reflector. Any other name may be a member's."""
    reflectors = (label for label in Run.Reflector.labels if program.writer.partition(" (")[0] == label)
    return program.writer if program.writer in models else next(reflectors, "a person" if program.author_id else "")


def unbundle(team: Team, data: bytes, by: User) -> Program:
    """Import a bundle, and return its last program. Its scores and approvals are stored as only reported."""
    members = _read(data).lineage
    for member in members:
        # Ancestors are only read here, so only the last program gets a trial run.
        report = vet(member.source) if member is members[-1] else Report(tuple(check(member.source)))
        if report.error:
            raise Refused(f"The bundle's program {member.name} fails its checks: {report.error.splitlines()[0]}")
    parent = None
    with transaction.atomic():
        for member in members:
            fields = {
                "title": member.title,
                "source": member.source,
                "writer": member.writer,
                "reported": as_reported(member.scores, member.models),
            }
            approver = member.approver and f"{member.approver} (reported)"
            parent = numbered(Program(team=team, parent=parent, approver=approver, **fields))
        audit.record(team, by, f"imported the bundle of {members[-1].name} as {parent}")
    assert parent is not None
    return parent


def _read(data: bytes) -> _Bundle:
    if len(data) > MAX_BUNDLE_BYTES:
        raise Refused(f"A bundle may have {MAX_BUNDLE_BYTES // 1024**2} MB.")
    try:
        whole = json.loads(data)
        if isinstance(whole, dict) and isinstance(whole.get("version"), int) and whole["version"] > BUNDLE_FORMAT:
            raise Refused(
                f"This bundle has format {whole['version']}, and this Mstar reads up to {BUNDLE_FORMAT}. Upgrade Mstar."
            )
        return pydantic.TypeAdapter(_Bundle).validate_python(whole)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise Refused(f"This is not an Mstar bundle: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (ValueError, RecursionError):
        raise Refused("This is not an Mstar bundle: it is not JSON.") from None
