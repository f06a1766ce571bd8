"""A stored program as a package, with the models and limits that it was scored with."""

from evolution.library import published, scored_with, sharing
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
    """`reference` is how the program was asked for, since a published version keeps what it was published with."""
    require_valid(program)
    files = export.package(
        program, _scoring(program, reference), name, _number(program, reference), own=approvals.is_own(program.source)
    )
    return files | {"NOTICE.txt": "".join(f"{line}\n" for line in _notices(program, reference)).encode()}


def memory_class(program: Program, reference: str = "") -> type[ShippedMemory]:
    """What its package's `Memory` would be."""
    require_valid(program)
    return type("Memory", (ShippedMemory,), {"source": program.source, "scored": vars(_scoring(program, reference))})


def warnings(program: Program, reference: str = "") -> list[str]:
    datasets = sharing.datasets_behind(lineage(program)) if program.pk else []
    quoted = sharing.quotes({"source": program.source}, datasets)["source"]
    return [*_notices(program, reference), *[f"The source quotes your data: {'; '.join(quoted)}."] * bool(quoted)]


def _notices(program: Program, reference: str) -> list[str]:
    return [WARNING, *[PROMPT_WARNING] * bool(published.snapshot_of(program, reference).system_prompt)]


def _scoring(program: Program, reference: str) -> export.Scoring:
    snapshot = published.snapshot_of(program, reference)
    if (models := snapshot.models) is None:
        return export.Scoring(embedder=BUILTIN_INT8)
    here = [str(score) for score in snapshot.scores]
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
        models.sources,
    )


def _number(program: Program, reference: str) -> int | None:
    """With other models than a version's, it is not that version."""
    version = published.version_meant(program, reference) or published.version_meant(program)
    same = version and published.of_version(version).models == published.snapshot_of(program, reference).models
    return version.number if version and same else None
