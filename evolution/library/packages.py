"""A stored program as a package, with the models and limits that it was scored with."""

from evolution.library.scores import measured, scores_of
from mstar_runtime.chat import BUILTIN_INT8
from programs import export
from programs.models import Program
from programs.trial import require_valid


def package(program: Program, name: str = "") -> dict[str, bytes]:
    require_valid(program)
    scoring = export.Scoring(embedder=BUILTIN_INT8)
    if program.pk and (evaluations := measured(program)):
        bench = evaluations[0].bench
        agent = None if bench.agent.builtin else bench.agent.name
        embedder = bench.embedder.name if bench.embedder else None
        scoring = export.Scoring(agent, bench.agent.options, embedder, bench.limits, list(map(str, scores_of(program))))
    return export.package(program, scoring, name)
