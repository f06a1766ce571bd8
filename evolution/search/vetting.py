"""The free checks on a patch, before anything is paid for."""

from dataclasses import dataclass, field

from evolution.models import Candidate, Generation, Patch, Run
from evolution.policies import likeness
from evolution.reflectors.brief import Brief, Proposal
from evolution.search import timeline
from evolution.search.briefing import known_sources, possible_parents
from evolution.search.experiments import fits
from evolution.search.experiments.contrast import before_review
from evolution.search.experiments.open_cases import OpenCases
from mstar_runtime.contract import CEILING
from mstar_runtime.text import clean, one_line
from programs import approvals
from programs.checks import Finding
from programs.patching import PatchError, apply_patch, unified_diff
from programs.stages import frozen_violation, touched_stages
from programs.trial import Report, vet
from programs.weights import may_change_signals
from teams.errors import Refused
from workers.lease import Lease


@dataclass(frozen=True)
class Constraints:
    """What a child of one parent must keep to."""

    parent: str
    run: Run | None = None
    others: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, patch: Patch) -> "Constraints":
        generation = patch.generation
        others = {} if generation.run.settings.paper else known_sources(generation)
        return cls(patch.parent.program.source, generation.run, others)

    def check(self, source: str) -> Report:
        """Check a child's source. One that may not run yet gets no trial run."""
        run = self.run
        report = approvals.vet_as_allowed(source, run.bench.ceiling if run else CEILING)
        if report.error:
            return report
        problem = frozen_violation(self.parent, source, run.settings.freeze if run else "")
        if not problem and (twin := likeness.duplicate_of(source, self.others)):
            problem = f"The result is the same program as {twin}, but for comments, layout or names. Try another idea."
        return Report((*report.findings, Finding(problem)), report.declaration) if problem else report


def examine(generation: Generation, brief: Brief, proposal: Proposal, writer: str, lease: Lease | None = None) -> Patch:
    """Apply and check a proposal, and return it as an unsaved patch that has either failed or been checked."""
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
        patch.named_parent = _named_parent(generation, proposal.parent)
        parent = patch.parent.program.source
        patch.source = apply_patch(parent, patch.text)
    except (PatchError, Refused) as error:
        patch.error = str(error)
        return patch
    if generation.run.reflector == Run.Reflector.RULES:
        approvals.inherit(generation.run.team, patch.source, parent, patch.title)
    constraints = Constraints.of(patch)
    report = constraints.check(patch.source)
    patch.error, patch.warnings = report.error, [*proposal.warnings, *report.warnings]
    if not patch.error:
        patch.flags = likeness.flags(
            patch.source, parent, constraints.others, *_readable(generation, brief, patch.source)
        )
        patch.status, patch.stages = Patch.Status.CHECKED, touched_stages(parent, patch.source)
        patch.untried = report.declaration is None
        if not patch.untried:
            _rehearse(patch, lease)
    return patch


def fit_of_seed(generation: Generation, lease: Lease) -> Patch | None:
    """Return the seed with fitted weights as an unsaved patch, if a fit is due and wins on held-out cases."""
    run, seed = generation.run, fits.seed_to_fit(generation)
    if seed is None or (tuned := fits.improved(run, seed.program.source, lease)) is None:
        return None
    approvals.inherit(run.team, tuned.source, seed.program.source, fits.TITLE)
    return Patch(
        team_id=run.team_id,
        generation=generation,
        named_parent=None if seed == generation.parent else seed,
        status=Patch.Status.CHECKED,
        writer=fits.WRITER,
        title=fits.TITLE,
        diagnosis=str(tuned),
        text=unified_diff(seed.program.source, tuned.source),
        source=tuned.source,
        stages=touched_stages(seed.program.source, tuned.source),
    )


def try_approved(patch_id: int, lease: Lease) -> None:
    """Run the checks that had to wait for a person's approval."""
    due = Patch.objects.filter(pk=patch_id, untried=True, generation__state=Generation.State.CHECKING)
    if (patch := due.first()) is None:
        return
    report = vet(patch.source, patch.generation.run.bench.ceiling)
    patch.error, patch.warnings = report.error, list(dict.fromkeys([*patch.warnings, *report.warnings]))
    if patch.error:
        patch.status = Patch.Status.FAILED
    elif not patch.generation.manual:
        _rehearse(patch, lease)
    with lease.saving():
        found = {name: getattr(patch, name) for name in ("status", "source", "error", "warnings", "rehearsal")}
        if due.update(untried=False, **found) and patch.error:
            words = f"The approved patch failed its checks: {patch.title}"
            timeline.note(patch.generation.run, words, link=patch.get_absolute_url())


def _named_parent(generation: Generation, name: str) -> Candidate | None:
    """Return the program that a proposal names as its parent, or None for the brief's own."""
    name, drawn = one_line(clean(name)), generation.parent
    if name in ("", drawn.label, str(drawn)):
        return None
    allowed = possible_parents(generation)
    if found := ({str(each): each for each in allowed.values()} | allowed).get(name):
        return found
    raise Refused(f"{name[:100]!r} cannot be this patch's parent. Name one of: {', '.join(allowed or [drawn.label])}.")


def _readable(generation: Generation, brief: Brief, source: str) -> tuple[list[str], list[str]]:
    """Return the questions that the reflector could have read, and those of their answers that the source holds."""
    cases = generation.run.bench.dataset.open_cases.order_by("pk")
    asked = [example.question for example in brief.examples]
    if brief.overview:
        shown = cases.filter(pk__in=OpenCases(generation.run).rehearsed)
    else:
        shown = cases.filter(question__in=asked)
    answers = (answer for case in shown for answer in (case.answer or case.expected, *case.also_accepted))
    text = source.lower()
    return [case.question for case in shown], [answer for answer in answers if answer.lower() in text]


def _rehearse(patch: Patch, lease: Lease | None) -> None:
    """Fit the patch's weights if its signals may have changed, and send it back if it clearly loses evidence."""
    run, parent = patch.generation.run, patch.parent.program.source
    if not (run.settings.rehearsals and {"logic", "query", "extract"} & {*patch.stages}):
        return
    if tuned := fits.improved(run, patch.source, lease) if may_change_signals(parent, patch.source) else None:
        approvals.inherit(run.team, tuned.source, patch.source, patch.title)
        patch.source = tuned.source
    patch.rehearsal = before_review(run, parent, patch.source, lease)
    if tuned:
        patch.rehearsal["words"] += f" That is after a fit of its weights on some of these cases. {tuned}"
    if patch.rehearsal.get("clearly_worse"):
        patch.status = Patch.Status.FAILED
        patch.error = f"In rehearsal it clearly loses evidence, and saves no context. {patch.rehearsal['words']}"
