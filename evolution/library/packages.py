"""A stored program as a package, with the models and limits that it was scored with."""

from evolution.library import scored_with, sharing
from evolution.library.scores import scores_of
from mstar_runtime.chat import BUILTIN_INT8
from mstar_runtime.serving.memory import ShippedMemory
from programs import approvals, export
from programs.models import Program
from programs.publishing import lineage
from programs.trial import require_valid

WARNING = (
    "This package holds the program's source, and the names of your datasets. "
    "A model may have copied your data into the source. Read program.py before the package leaves your team."
)
PROMPT_WARNING = "It also holds the system prompt that the program was scored with, in scored.json."


def package(program: Program, name: str = "", reference: str = "") -> dict[str, bytes]:
    """`reference` is how the program was asked for, which matters where it is published under several names."""
    require_valid(program)
    files = export.package(
        program, _scoring(program), name, _number(program, reference), own=approvals.is_own(program.source)
    )
    return files | {"NOTICE.txt": "".join(f"{line}\n" for line in _notices(program)).encode()}


def memory_class(program: Program) -> type[ShippedMemory]:
    """What its package's `Memory` would be."""
    require_valid(program)
    return type("Memory", (ShippedMemory,), {"source": program.source, "scored": vars(_scoring(program))})


def warnings(program: Program) -> list[str]:
    datasets = sharing.datasets_behind(lineage(program)) if program.pk else []
    quoted = sharing.quotes({"source": program.source}, datasets)["source"]
    return [*_notices(program), *[f"The source quotes your data: {'; '.join(quoted)}."] * bool(quoted)]


def _notices(program: Program) -> list[str]:
    models = scored_with.models_of(program)
    return [WARNING, *[PROMPT_WARNING] * bool(models and models.system_prompt)]


def _scoring(program: Program) -> export.Scoring:
    if (models := scored_with.models_of(program)) is None:
        return export.Scoring(embedder=BUILTIN_INT8)
    here = [str(score) for score in scores_of(program)]
    scores = here or [f"{score} (reported by a bundle)" for score in scored_with.reported_scores(program)]
    limits = {str(name): most for name, most in models.limits.items()}
    return export.Scoring(
        models.agent,
        models.options,
        models.embedder,
        limits,
        scores,
        models.own_clocks,
        models.answerer,
        models.system_prompt,
    )


def _number(program: Program, reference: str) -> int | None:
    versions = list(program.versions.select_related("entry").order_by("-pk")) if program.pk else []
    named = [each for each in versions if each.entry.name == reference.partition("@")[0]]
    return next((each.number for each in named or versions), None)
