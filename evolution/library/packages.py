"""A stored program as a package, with the models and limits that it was scored with."""

from evolution.library import published, sharing
from evolution.library.scores import reported_scores
from mstar_runtime.chat import BUILTIN_INT8
from mstar_runtime.serving.memory import ServedMemory
from mstar_runtime.serving.scored import ScoredWith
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
    """Return a package's files. `reference` is the name asked for: a version keeps what it was published with."""
    require_valid(program)
    models, number = _models(program, reference), _number(program, reference)
    files = export.package(
        program, models, name, number, scores=_scores(program, reference), own=approvals.is_own(program.source)
    )
    return files | {"NOTICE.txt": "".join(f"{line}\n" for line in _notices(program, reference)).encode()}


def memory_class(program: Program, reference: str = "") -> type[ServedMemory]:
    """Return the class that its package would offer as `Memory`."""
    require_valid(program)
    return type("Memory", (ServedMemory,), {"source": program.source, "scored": _models(program, reference)})


def warnings(program: Program, reference: str = "") -> list[str]:
    datasets = sharing.datasets_behind(lineage(program)) if program.pk else []
    quoted = sharing.quotes({"source": program.source}, datasets)["source"]
    notices = _notices(program, reference)
    return [*notices, f"The source quotes your data: {'; '.join(quoted)}."] if quoted else notices


def _notices(program: Program, reference: str) -> list[str]:
    return [WARNING, PROMPT_WARNING] if published.snapshot_of(program, reference).system_prompt else [WARNING]


def _models(program: Program, reference: str) -> ScoredWith:
    return published.snapshot_of(program, reference).models or ScoredWith(embedder=BUILTIN_INT8)


def _scores(program: Program, reference: str) -> list[str]:
    snapshot = published.snapshot_of(program, reference)
    if snapshot.models is None:
        return []
    here = [str(score) for score in snapshot.scores]
    return here or [f"{score} (reported by a bundle)" for score in reported_scores(program)]


def _number(program: Program, reference: str) -> int | None:
    """Return the number of the program's version, or None if it is packaged with other models than that version's."""
    version = published.version_meant(program, reference) or published.version_meant(program)
    same = version and published.of_version(version).models == published.snapshot_of(program, reference).models
    return version.number if version and same else None
