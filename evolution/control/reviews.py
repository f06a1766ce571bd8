"""Records a person's one decision on a patch, and exchanges briefs and patches with an external reflector."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evolution.models import Draft, Generation, Patch, Run
from evolution.reflectors.brief_text import render
from evolution.reflectors.external import ExternalReflector
from evolution.search import lessons, progress, timeline
from evolution.search.briefing import brief_for
from evolution.search.vetting import Constraints, examine
from mstar_runtime.sandbox import may_run
from mstar_runtime.sandbox.trust import sha256_of
from mstar_runtime.text import clean, clean_lines, one_line
from programs import approvals
from programs.stages import touched_stages
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import Team, User
from workers import jobs
from workers.models import Lane

DECISIONS = {"approve": Patch.Status.APPROVED, "reject": Patch.Status.REJECTED, "revise": Patch.Status.REVISE}
_VERBS = {"approve": "Approved", "reject": "Rejected", "revise": "Asked for a revision of"}


def waiting(team: Team) -> QuerySet[Patch]:
    return Patch.objects.filter(team=team, status=Patch.Status.WAITING).order_by("pk")


def decide(patch: Patch, decision: str, by: User, reason: str = "", source: str = "", *, title: str = "") -> Patch:
    """Record a person's decision on a patch. `source` is their edit, to approve in its place, under `title`.

    Where there is no sandbox, approving also lets the code run unconfined, which only the server's owner may do.
    """
    if decision not in DECISIONS:
        raise Refused(f"The decision must be one of: {', '.join(DECISIONS)}.")
    _require_waiting(patch)
    reason, source = clean(reason).strip(), clean_lines(source)
    if decision != "approve" and not reason:
        raise Refused("Give a reason. The reflector reads it, and will otherwise try the same again.")
    if decision == "revise" and patch.generation.manual:
        raise Refused("A person wrote this patch, so no reflector can revise it. Edit it, or reject it.")
    edited = decision == "approve" and source.strip() not in ("", patch.source.strip())
    unapproved = edited and not may_run(source)
    try:
        return _decide(patch, decision, by, reason, source if edited else "", title)
    except Refused:
        if unapproved and approvals.may_approve(by) and may_run(source):  # approved only so that it could be checked
            approvals.withdraw(sha256_of(source), by)
        raise


def _decide(patch: Patch, decision: str, by: User, reason: str, source: str, title: str) -> Patch:
    edited = bool(source)
    edit = _checked_edit(patch, source, by) if edited else {}
    title = one_line(title)[:200] or (edited_title(patch) if edited else "")
    if decision == "approve" and title:
        edit |= {"title": title, "original_title": patch.title}
    run = patch.generation.run
    with transaction.atomic():
        Lane.lock(run.account.lane_id)
        _require_waiting(patch)
        if decision == "approve" and not edited and not may_run(patch.source):
            approvals.approve(run.team, patch.source, patch.title, by)
        Patch.objects.filter(pk=patch.pk).update(
            status=DECISIONS[decision], decided_by=by, decided_at=timezone.now(), reason=reason, **edit
        )
        patch.refresh_from_db()
        verb = "Edited and approved" if edited else _VERBS[decision]
        text = f"{verb} the patch: {patch.title}"
        timeline.note(run, text, kind="decision", by=by, reason=reason, link=patch.get_absolute_url())
        audit.record(run.team, by, f"{verb.lower()} patch {patch.pk} of {run}")
        if edited:
            Draft.objects.filter(patch=patch, user=by).delete()
        jobs.wake(run.lane)
    return patch


def edited_title(patch: Patch) -> str:
    """Return a title for an edit that was given none, since the reflector's may no longer be true of it."""
    return f"An edit of: {patch.title}"[:200]


def awaiting(run: Run) -> Generation:
    """Return the generation that waits for an external reflector's patch, or raise Conflict."""
    generation = run.generations.filter(state=Generation.State.AWAITING).order_by("number").first()
    if generation is None or not progress.needs_patch(generation):
        hint = ""
        if run.reflector == Run.Reflector.EXTERNAL and not run.ended:
            hint = f"Continue it with `mstar evolve --resume {run.pk}`."
        status = "waiting for a review" if run.status == Run.Status.WAITING else run.status
        raise Conflict(f"{run} is not waiting for an external patch: it is {status}. {hint}".strip())
    return generation


def briefed(run: Run) -> Generation:
    """Return the generation that waits for a patch, or else the latest that has a brief."""
    ready = run.generations.filter(rotating__status__in=["scored", "not_measured", "invalid"]).order_by("number")
    generation = ready.filter(state=Generation.State.AWAITING).first() or ready.last()
    if generation is None:
        raise Refused(f"{run} has no brief yet: its first generation has not tried its parent.")
    return generation


def brief_text(run: Run) -> str:
    return render(brief_for(briefed(run)))


def propose(
    run: Run,
    text: str,
    title: str = "",
    by: User | None = None,
    diagnosis: str = "",
    *,
    parent: str = "",
    learned: Sequence[str] = (),
    unlearned: Sequence[str] = (),
) -> Patch:
    """Check and store an external reflector's patch.

    One that fails its checks is kept for the next brief, and the run goes on waiting.
    """
    generation = awaiting(run)
    brief, writer = brief_for(generation), f"external reflector ({by})" if by else "external reflector"
    proposal = ExternalReflector(text, title, diagnosis, parent, learned, unlearned).propose(brief)
    patch = examine(generation, brief, proposal, writer)
    with transaction.atomic():
        Lane.lock(run.account.lane_id)
        if awaiting(run) != generation:
            raise Conflict("Another patch arrived first. Read the new brief.")
        patch.keep()
        lessons.learn(generation, proposal)
        if not patch.error:
            timeline.note(
                run, f"Proposed the patch: {patch.title}", kind="decision", by=by, link=patch.get_absolute_url()
            )
            jobs.wake(run.lane)
    return patch


def _require_waiting(patch: Patch) -> None:
    current = Patch.objects.get(pk=patch.pk)
    if current.status == Patch.Status.WAITING:
        return
    if current.decided_at is None or current.status == Patch.Status.FAILED:
        raise Conflict(f"This patch is not waiting for review: it is {current.get_status_display()}.")
    who = current.decided_by or "the time-out"
    raise Conflict(
        f"This patch was already {current.get_status_display()} by {who}, at {current.decided_at:%H:%M} UTC."
    )


def _checked_edit(patch: Patch, source: str, by: User) -> dict[str, object]:
    constraints = Constraints.of(patch)
    if not may_run(source) and not constraints.check(source).error:  # what can be checked without running it
        approvals.approve(patch.team, source, edited_title(patch), by)
    if error := constraints.check(source).error:
        raise Refused(error)
    return {"edited_source": source, "untried": False, "stages": touched_stages(constraints.parent, source)}
