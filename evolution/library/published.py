"""What a version was published with. No later score changes it, and nor does deleting a run."""

from dataclasses import asdict, dataclass

from evolution.library.scores import ReportedScore, models_of, scores_of
from mstar_runtime.serving.scored import ScoredWith
from programs.models import Program, Version


@dataclass(frozen=True)
class Snapshot:
    models: ScoredWith | None  # None where it had no score
    scores: tuple[ReportedScore, ...]  # those measured here

    @property
    def system_prompt(self) -> str:
        return self.models.system_prompt if self.models else ""


def latest(program: Program) -> Snapshot:
    return Snapshot(models_of(program), tuple(scores_of(program)) if program.pk else ())


def freeze(version: Version) -> None:
    if version.snapshot is None:
        version.snapshot = asdict(latest(version.program))
        Version.objects.filter(pk=version.pk, snapshot__isnull=True).update(snapshot=version.snapshot)


def of_version(version: Version) -> Snapshot:
    freeze(version)
    models, scores = version.snapshot["models"], version.snapshot["scores"]
    return Snapshot(models and ScoredWith(**models), tuple(ReportedScore(**each) for each in scores))


def version_meant(program: Program, reference: str = "") -> Version | None:
    """Return the program's version that `reference` names, or with no reference the last one published."""
    if not program.pk:
        return None
    named = {"entry__name": reference.partition("@")[0]} if reference else {}
    return program.versions.filter(**named).select_related("entry").order_by("pk").last()


def snapshot_of(program: Program, reference: str = "") -> Snapshot:
    """Return the snapshot of the version that is meant, or else the program's latest scores and models."""
    version = version_meant(program, reference)
    return of_version(version) if version else latest(program)
