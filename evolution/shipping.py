"""A program's scores, and its ways out: as a package, or as a bundle for another Mstar."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

import pydantic
from django.db import transaction

from benchmarks.models import Evaluation
from benchmarks.scorers import SCORERS
from mstar_runtime.text import clean
from programs import export
from programs.catalogue import numbered
from programs.checks import check
from programs.models import Program
from programs.publishing import lineage
from programs.trial import vet
from teams import audit
from teams.errors import Refused
from teams.models import Team, User

BUNDLE_FORMAT = 1
MAX_BUNDLE_BYTES = 50 * 1024**2
Short = Annotated[str, pydantic.Field(max_length=200), pydantic.AfterValidator(clean)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]


@dataclass(frozen=True)
class Score:
    dataset: Short
    split: Short
    agent: Short
    scorer: Short
    score: Share
    low: Share
    high: Share
    cases: int

    def __str__(self) -> str:
        interval = f"95% interval {self.low:.3f} to {self.high:.3f}"
        return (
            f"{self.score:.3f} {self.scorer} ({interval}) on {self.cases} {self.split} cases of "
            f"{self.dataset}, with {self.agent}"
        )


@dataclass(frozen=True)
class _Bundled:
    name: Short
    title: Short
    source: Annotated[str, pydantic.AfterValidator(clean)]
    writer: Short = ""
    approver: Short = ""
    scores: tuple[Score, ...] = ()


@dataclass(frozen=True)
class _Bundle:
    format: Literal["mstar-bundle"]
    version: int
    lineage: Annotated[list[_Bundled], pydantic.Field(min_length=1, max_length=2_000)]  # from the seed down


def measured(program: Program) -> list[Evaluation]:
    """The latest of each kind, sealed ones first."""
    scored = program.evaluations.filter(status=Evaluation.Status.SCORED, purpose__in=["static", "test", "standalone"])
    rows = scored.select_related("bench__dataset", "bench__agent", "bench__judge").defer("values").order_by("pk")
    return sorted({(e.bench_id, e.sealed, e.cases): e for e in rows}.values(), key=lambda e: (not e.sealed, -e.pk))


def scores_of(program: Program) -> list[Score]:
    return [
        Score(
            str(e.bench.dataset),
            "sealed" if e.sealed else "open",
            str(e.bench.agent),
            _label(e.bench.scorer),
            e.score or 0,
            e.low or 0,
            e.high or 0,
            e.measured,
        )
        for e in measured(program)
    ]


def package(program: Program, name: str = "") -> dict[str, bytes]:
    if error := vet(program.source).error:
        raise Refused(f"{program} is invalid: {error}")
    scoring = export.Scoring()
    if program.pk and (evaluations := measured(program)):
        bench = evaluations[0].bench
        options = {key: value for key, value in bench.agent.options.items() if key not in ("concurrency", "per_minute")}
        agent, embedder = (
            None if bench.agent.builtin else bench.agent.name,
            bench.embedder.name if bench.embedder else None,
        )
        scoring = export.Scoring(agent, options, embedder, bench.limits, [str(score) for score in scores_of(program)])
    return export.package(program, scoring, name)


def bundle(program: Program) -> str:
    members = [
        _Bundled(
            p.name, p.title, p.source, p.writer, p.approver[:200], (*scores_of(p), *(Score(**s) for s in p.reported))
        )
        for p in lineage(program)
    ]
    return json.dumps(asdict(_Bundle("mstar-bundle", BUNDLE_FORMAT, members)), indent=1)


def unbundle(team: Team, data: bytes, by: User) -> Program:
    """Its scores and approvals are only reported: nothing vouches for them here."""
    members = _read(data).lineage
    for member in members:
        errors = [str(f) for f in check(member.source) if f.severity == "error"] or [vet(member.source).error] * (
            member is members[-1]
        )
        if any(errors):
            raise Refused(f"The bundle's program {member.name} fails its checks: {errors[0]}")
    parent = None
    with transaction.atomic():
        for member in members:
            fields = {
                "title": member.title,
                "source": member.source,
                "writer": member.writer,
                "reported": [asdict(s) for s in member.scores],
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


def _label(scorer: str) -> str:
    return SCORERS[scorer].label if scorer in SCORERS.names() else scorer
