"""The free checks on a patch, before anything is paid for."""

from dataclasses import dataclass, field

from evolution.models import Generation, Patch, Run
from evolution.policies import likeness
from evolution.reflectors.brief import Brief, Proposal
from evolution.search.briefing import known_sources
from mstar_runtime.text import clean, one_line
from programs.checks import Finding
from programs.patching import PatchError, apply_patch
from programs.stages import frozen_violation, touched_stages
from programs.trial import Report, vet


@dataclass(frozen=True)
class Constraints:
    """What a child of one parent must keep to."""

    parent: str
    run: Run | None = None
    others: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, generation: Generation) -> "Constraints":
        others = {} if generation.run.settings.paper else known_sources(generation)
        return cls(generation.parent.program.source, generation.run, others)

    def check(self, source: str) -> Report:
        run = self.run
        report = vet(source, run.bench.ceiling) if run else vet(source)
        if report.error:
            return report
        problem = frozen_violation(self.parent, source, run.settings.freeze if run else "")
        if not problem and (twin := likeness.duplicate_of(source, self.others)):
            problem = f"The result is the same program as {twin}, but for comments, layout or names. Try another idea."
        return Report((*report.findings, Finding(problem)), report.declaration) if problem else report


def examine(generation: Generation, brief: Brief, proposal: Proposal, writer: str) -> Patch:
    """An unsaved patch that has either failed or been checked."""
    parent = generation.parent.program.source
    patch = Patch(
        team_id=generation.run.team_id,
        generation=generation,
        status=Patch.Status.FAILED,
        writer=writer[:200],
        title=one_line(proposal.title)[:200] or "Untitled patch",
        diagnosis=clean(proposal.diagnosis).strip(),
        text=clean(proposal.patch),
    )
    try:
        patch.source = apply_patch(parent, patch.text)
    except PatchError as error:
        patch.error = str(error)
        return patch
    constraints = Constraints.of(generation)
    report = constraints.check(patch.source)
    patch.error, patch.warnings = report.error, report.warnings
    if not patch.error:
        questions = [example.question for example in brief.examples]
        shown = generation.run.bench.dataset.open_cases.filter(question__in=questions).order_by("pk")
        answers = [answer for case in shown for answer in (case.answer or case.expected, *case.also_accepted)]
        patch.flags = likeness.flags(patch.source, parent, constraints.others, questions, answers)
        patch.status, patch.stages = Patch.Status.CHECKED, touched_stages(parent, patch.source)
    return patch
