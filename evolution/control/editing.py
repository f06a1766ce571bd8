"""Programs that people write: drafts, trial evaluations, and children made by hand."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from benchmarks.evaluation import evaluations, rehearsals
from benchmarks.models import Evaluation
from evolution.control import steering
from evolution.models import Candidate, Draft, Generation, Patch, Run
from evolution.search.experiments.contrast import before_review
from evolution.search.vetting import Constraints
from mstar_runtime.sandbox import may_run
from mstar_runtime.text import clean, clean_lines, one_line
from programs.catalogue import numbered
from programs.models import Program
from programs.patching import unified_diff
from programs.stages import touched_stages
from providers.billing.ledger import open_account
from teams import audit
from teams.errors import Refused
from teams.models import User

MAX_TRIED_CASES = 30


def save_draft(
    user: User, program: Program, patch: Patch | None, source: str, title: str = "", reason: str = ""
) -> Draft:
    text = {"source": clean_lines(source), "title": clean(title)[:200], "reason": clean(reason)}
    drafts = Draft.objects.filter(user=user, program=program, patch=patch)
    with transaction.atomic():
        if not drafts.update(**text):
            Draft.objects.create(user=user, program=program, patch=patch, **text)
    return drafts.latest("pk")


def draft_of(patch: Patch, user: User) -> Draft | None:
    """Return the person's saved edit, if it differs from the patch."""
    draft = Draft.objects.filter(user=user, patch=patch).last()
    return draft if draft and draft.source.strip() != patch.source.strip() else None


def constraints_for(program: Program, run: Run | None, patch: Patch | None) -> Constraints:
    if patch:
        return Constraints.of(patch)
    called_off = Q(generation__outcome=Generation.Outcome.ABANDONED, evaluation__status=Evaluation.Status.STOPPED)
    pool = run.candidates.exclude(called_off).select_related("program") if run else ()
    return Constraints(program.source, run, {str(each): each.program.source for each in pool})


def try_draft(draft: Draft, run: Run, cases: Sequence[int]) -> Evaluation:
    """Score a draft on a few open cases. The run's cap pays, even while the run waits or is paused."""
    allowed = set(run.bench.dataset.open_cases.filter(pk__in=cases[: MAX_TRIED_CASES + 1]).values_list("pk", flat=True))
    if not cases or len(cases) > MAX_TRIED_CASES or allowed != set(cases):
        raise Refused(f"Choose 1 to {MAX_TRIED_CASES} of the run's open cases to try.")
    _require_runnable(draft, run)
    with transaction.atomic():
        program = Program.objects.create(
            team=run.team, name="draft", title="Draft", source=draft.source, author=draft.user, scratch=True
        )
        account = open_account(
            run.team, f"A try in {run}", dataset_id=run.bench.dataset_id, urgent=True, parent=run.account
        )
        draft.trial = evaluations.begin(program, run.bench, sorted(allowed), account, "try")
        draft.save(update_fields=["trial"])
    return draft.trial


def write_child(
    parent: Program, run: Run | None, source: str, title: str, by: User, *, keep_draft: bool = False
) -> Program | Generation:
    """Store a person's child of a program. In a run it becomes a generation, and is scored."""
    source, title = clean_lines(source), one_line(title)[:200]
    if not title:
        raise Refused("Give the change a title, so that others can tell what it is.")
    if error := constraints_for(parent, run, None).check(source).error:
        raise Refused(error)
    with transaction.atomic():
        if not keep_draft:
            Draft.objects.filter(user=by, program=parent, patch=None).delete()
        if run:
            return _as_generation(run.candidates.filter(program=parent).earliest("pk"), source, title, by)
        child = numbered(Program(team=parent.team, title=title, source=source, parent=parent, author=by))
        audit.record(parent.team, by, f"wrote {child}, a child of {parent}")
        return child


def score_anyway(patch: Patch, by: User) -> None:
    """Score a patch that was sent back or called off, as a child that the person wrote."""
    if not (patch.sent_back or patch.called_off):
        raise Refused("Only a patch that its rehearsal sent back, or that was called off, can be scored in this way.")
    write_child(patch.parent.program, patch.generation.run, patch.final_source, patch.title, by, keep_draft=True)


def written_as(run: Run, source: str) -> Generation | None:
    """Return the generation in which a person submitted this source, unless it was called off."""
    submitted = run.generations.filter(manual=True, patches__source=source)
    return submitted.exclude(outcome=Generation.Outcome.ABANDONED).first()


def why_no_rehearsal(run: Run, parent: Program) -> str:
    """Say why no child of this program can be rehearsed now, or return "" if one can."""
    if run.cases is None:
        return "Wait until the run has chosen its cases."
    if not rehearsals.is_free(parent.source, run.bench):
        return f"A child of {parent} cannot be rehearsed for free, since that program's writes or reads call a model."
    return ""


def rehearse_draft(draft: Draft, run: Run) -> str:
    _require_runnable(draft, run)
    if problem := why_no_rehearsal(run, draft.program):
        raise Refused(problem)
    return str(before_review(run, draft.program.source, draft.source)["words"])


def _require_runnable(draft: Draft, run: Run) -> None:
    if error := Constraints(draft.program.source, run).check(draft.source).error:
        raise Refused(error)
    if not may_run(draft.source):
        raise Refused("There is no sandbox here, so a draft cannot run. It runs once it is submitted and approved.")


def _as_generation(parent: Candidate, source: str, title: str, by: User) -> Generation:
    run = parent.run
    with steering.steering(run, steering.Actor(by)) as done:
        if run.baseline is None:
            raise Refused("Wait until the seeds are scored. Your draft is kept.")
        if same := written_as(run, source):
            raise Refused(f"That program is already generation {same.number}.")
        if ending := run.ending:  # the search stays ended, but a final test must wait for this child
            test_wanted = run.test_wanted and run.status != Run.Status.STOPPED
            steering.reopen(run)
            run.ending, run.test_wanted = ending, test_wanted
        last = run.last_generation
        generation = Generation.objects.create(
            run=run, number=last + 1, horizon=last, manual=True, parent=parent, state=Generation.State.REVIEW
        )
        decision = {"status": Patch.Status.APPROVED, "decided_by": by, "decided_at": timezone.now()}
        Patch.objects.create(
            team=run.team,
            generation=generation,
            writer=str(by),
            title=title,
            text=unified_diff(parent.program.source, source),
            source=source,
            stages=touched_stages(parent.program.source, source),
            **(decision if may_run(source) else {"status": Patch.Status.CHECKED, "untried": True}),
        )
        done.append(f"Wrote a child of {parent}: {title}")
    return generation
