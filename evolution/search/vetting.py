"""The free checks on a patch, before anything is paid for."""

from dataclasses import dataclass, field

from evolution.models import Generation, Patch, Run
from evolution.policies import likeness
from evolution.reflectors.brief import Brief, Proposal
from evolution.search.briefing import known_sources
from evolution.search.experiments.contrast import before_review
from evolution.search.experiments.open_cases import OpenCases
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
        warnings=list(proposal.warnings),
    )
    try:
        patch.source = apply_patch(parent, patch.text)
    except PatchError as error:
        patch.error = str(error)
        return patch
    constraints = Constraints.of(generation)
    report = constraints.check(patch.source)
    patch.error, patch.warnings = report.error, [*proposal.warnings, *report.warnings]
    if not patch.error:
        patch.flags = likeness.flags(
            patch.source, parent, constraints.others, *_readable(generation, brief, patch.source)
        )
        patch.status, patch.stages = Patch.Status.CHECKED, touched_stages(parent, patch.source)
        _rehearse(patch)
    return patch


def _readable(generation: Generation, brief: Brief, source: str) -> tuple[list[str], list[str]]:
    """The questions that the reflector could have read, and those of their answers that the source has."""
    cases = generation.run.bench.dataset.open_cases.order_by("pk")
    asked = [example.question for example in brief.examples]
    shown = (
        cases.filter(pk__in=OpenCases(generation.run).rehearsed) if brief.overview else cases.filter(question__in=asked)
    )
    answers, text = (
        (answer for case in shown for answer in (case.answer or case.expected, *case.also_accepted)),
        source.lower(),
    )
    return [case.question for case in shown], [answer for answer in answers if answer.lower() in text]


def _rehearse(patch: Patch) -> None:
    run = patch.generation.run
    if run.settings.rehearsals and {"logic", "query", "extract"} & {*patch.stages}:
        patch.rehearsal = before_review(run, patch.generation.parent.program.source, patch.source)
    if patch.rehearsal.get("clearly_worse"):
        patch.status = Patch.Status.FAILED
        patch.error = f"In rehearsal it clearly loses evidence, and saves no context. {patch.rehearsal['words']}"
