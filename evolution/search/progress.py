"""The changes of state that more than one job makes to a generation."""

from benchmarks.evaluation import evaluations
from evolution.models import Generation, Patch
from evolution.search import timeline
from evolution.search.pool import draw_parent
from workers import push

State, Outcome = Generation.State, Generation.Outcome
REPAIRS = 3


def needs_patch(generation: Generation) -> bool:
    last = generation.patches.order_by("pk").last()
    return last is None or last.status in (Patch.Status.FAILED, Patch.Status.REVISE)


def out_of_repairs(generation: Generation) -> bool:
    """Say whether too many patches in a row have failed. A request for a revision starts the count again."""
    latest = generation.patches.order_by("-pk").values_list("status", flat=True)[: REPAIRS + 1]
    return list(latest) == [Patch.Status.FAILED] * (REPAIRS + 1)


def pass_over(generation: Generation) -> None:
    """Draw another parent, since the reflector has nothing left to try on this one."""
    generation.passed_over = [*generation.passed_over, generation.parent_id]
    if generation.parent_chosen and len(generation.passed_over) == 1:
        timeline.note(
            generation.run, f"The reflector has nothing left to try on {generation.parent}, which was chosen."
        )
    if generation.patches.exists():
        conclude(generation, Outcome.REJECTED, "The reflector had no other patch to offer.")
    elif parent := draw_parent(generation.run, generation.number, generation.horizon, generation.passed_over):
        generation.parent, generation.rotating, generation.state = parent, None, State.ROTATING
        generation.partner = None
        generation.save()
    else:
        conclude(generation, Outcome.EXHAUSTED)


def conclude(generation: Generation, outcome: Generation.Outcome, note: str = "") -> None:
    """Record the outcome. The conductor marks it done after the earlier ones, so that leaders follow in one order."""
    generation.outcome, generation.note, generation.state = outcome, note, State.CONCLUDED
    generation.save()
    if not generation.child and outcome not in (Outcome.REJECTED, Outcome.ABANDONED):
        timeline.note(generation.run, f"{generation}: {outcome.label}. {note}".strip())


def abandon(generation: Generation) -> None:
    child = generation.child.evaluation if generation.child else None
    begun = (generation.rotating, generation.screening, child, generation.challenge, generation.defence)
    for evaluation in filter(None, begun):
        evaluations.stop(evaluation, "The run was ended first.")
    generation.patches.filter(status__in=[Patch.Status.WAITING, Patch.Status.CHECKED]).update(
        status=Patch.Status.WITHDRAWN
    )
    push.hint_inbox(generation.run.team_id)
    conclude(generation, Outcome.SCORED if child and child.scored else Outcome.ABANDONED)
