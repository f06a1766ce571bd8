"""A stored program as a package, with the models and limits that it was scored with."""

from evolution.library import sharing
from evolution.library.scores import measured, scores_of
from mstar_runtime.chat import BUILTIN_INT8
from programs import export
from programs.models import Program
from programs.publishing import lineage
from programs.trial import require_valid

WARNING = (
    "This package holds the program's source, and the names of your datasets. "
    "A model may have copied your data into the source. Read program.py before the package leaves your team."
)


def package(program: Program, name: str = "") -> dict[str, bytes]:
    require_valid(program)
    scoring = export.Scoring(embedder=BUILTIN_INT8)
    if program.pk and (evaluations := measured(program)):
        bench = evaluations[0].bench
        agent = None if bench.agent.builtin else bench.agent.name
        embedder = bench.embedder.name if bench.embedder else None
        scoring = export.Scoring(agent, bench.agent.options, embedder, bench.limits, list(map(str, scores_of(program))))
    return export.package(program, scoring, name) | {"NOTICE.txt": f"{WARNING}\n".encode()}


def warnings(program: Program) -> list[str]:
    datasets = sharing.datasets_behind(lineage(program)) if program.pk else []
    quoted = sharing.quotes({"source": program.source}, datasets)["source"]
    return [WARNING, *[f"The source quotes your data: {'; '.join(quoted)}."] * bool(quoted)]
