"""What someone outside the team is shown of a program or a run. Sealed cases never show."""

from typing import Any

from benchmarks.models import CaseResult
from evolution.library import sharing
from evolution.library.scores import scores_of
from evolution.models import Patch, Run
from evolution.views import charts
from evolution.views.lineage import Lineage
from evolution.views.runs import headline
from evolution.views.verdict import verdict_details
from programs.facts import facts_of
from programs.models import Program
from programs.publishing import lineage
from teams.errors import Refused


def public_report(subject: Program | Run, with_text: bool) -> dict[str, Any]:
    """Diagnoses, categories and examples may hold the data's words, so they need the sharer's say."""
    if isinstance(subject, Program):
        return _of_program(subject, with_text)
    if subject.leader is None:
        raise Refused(f"{subject} has nothing to report until its seeds are scored.")
    results = CaseResult.objects.filter(evaluation=subject.leader.evaluation, case__sealed=False)
    return {
        **headline(subject),
        **verdict_details(subject),
        "chart": charts.chart([Lineage(subject).series(links=False)], "generation"),
        "examples": results.select_related("case").order_by("case")[:12] if with_text else [],
        **_of_program(subject.leader.program, with_text),
    }


def _of_program(program: Program, with_text: bool) -> dict[str, Any]:
    members = lineage(program)
    texts = {"source": program.source, **{str(member.pk): member.title for member in members}}
    quoted = sharing.quotes(texts, sharing.datasets_behind(members))
    patches = Patch.objects.filter(generation__child__program__in=members, status=Patch.Status.APPROVED)
    diagnoses = dict(patches.values_list("generation__child__program", "diagnosis")) if with_text else {}

    def title(member: Program) -> str:
        return member.title if with_text or not quoted[str(member.pk)] else "(title withheld: it quotes the data)"

    return {
        "program": program,
        "facts": facts_of(program.source),
        "scores": scores_of(program),
        "steps": [(member, title(member), diagnoses.get(member.pk, "")) for member in members],
        "with_text": with_text,
        "quoted": quoted["source"],
    }
