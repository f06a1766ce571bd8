"""What a new run takes over from a published program, so that the next version ships as the last one did."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from benchmarks.models import Evaluation
from evolution.library import published
from evolution.models import Run
from programs.models import Program, Version
from providers.choices import Cast
from providers.connections import offered
from providers.models import ModelChoice
from teams.errors import Refused

MODELS = ("agent", "judge", "embedder", "answerer", "reflector")
Named = Iterable[tuple[Program, str]]  # seeds and baseline, each with the name by which it was asked for


def inherit(cast: Cast, named: Named, chosen: Collection[str]) -> tuple[Cast, str]:
    """Return the cast with a published version's prompt and models, but for the `chosen`, and a note that says so."""
    version = version_among(named)
    taken = {role: value for role, value in roles_of(version).items() if role not in chosen} if version else {}
    words = []
    for role, value in taken.items():
        if isinstance(value, ModelChoice) and not value.offered:
            raise Refused(f"{version} was published with {value}, which is no longer offered. Choose another {role}.")
        words.append("the system prompt" if role == "system_prompt" else f"the {role} {value}")
    note = f"Using what {version} was published with: {', '.join(words)}." if taken else ""
    return replace(cast, **taken), note


def version_among(named: Named) -> Version | None:
    """Return the first published version that has a system prompt, or else the first."""
    versions = list(filter(None, (published.version_meant(program, reference) for program, reference in named)))
    with_prompt = [version for version in versions if published.of_version(version).system_prompt]
    return next(iter(with_prompt or versions), None)


def roles_of(version: Version) -> dict[str, Any]:
    """Return the system prompt and models that a version was published with, by their names in a Cast."""
    run = run_of(version)
    roles = _models_of(version) | {
        "reflector": run and run.reflector_model,
        "system_prompt": published.of_version(version).system_prompt,
    }
    return {role: value for role, value in roles.items() if value}


def run_of(version: Version) -> Run | None:
    """Return the last run that had the program before it was published."""
    runs = Run.objects.filter(candidates__program=version.program_id, created_at__lte=version.created_at)
    return runs.order_by("pk").last()


def _models_of(version: Version) -> dict[str, ModelChoice | None]:
    """Find the models of the score that it was published with. Where that is not here, go by their names."""
    scores = version.program.evaluations.filter(
        status=Evaluation.Status.SCORED, purpose__in=["static", "test", "standalone"]
    )
    if score := scores.filter(finished_at__lte=version.created_at).order_by("-sealed", "-pk").first():
        bench = score.bench
        judge = None if bench.judge == bench.agent else bench.judge
        return {"agent": bench.agent, "judge": judge, "embedder": bench.embedder, "answerer": bench.answerer}
    names = published.of_version(version).models
    by_name = {model.name: model for model in offered(version.team)}
    return {role: by_name.get(getattr(names, role, "")) for role in ("agent", "embedder", "answerer")}
