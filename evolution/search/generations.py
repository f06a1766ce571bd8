"""Moves one generation on, as far as it can go without waiting."""

from benchmarks.evaluation import evaluations
from benchmarks.models import Evaluation
from evolution.models import Candidate, Generation, Patch, Run
from evolution.policies import racing
from evolution.search import contest, deadlines, progress, reserve, timeline
from evolution.search.cases import Cases
from evolution.search.pool import affordable, leader_at, static_of
from evolution.search.preparing import choose_rotating
from evolution.search.reflecting import reflect
from evolution.search.vetting import try_approved
from mstar_runtime.sandbox import may_run
from programs.models import Program
from workers import jobs

State, Outcome = Generation.State, Generation.Outcome


def advance(generation: Generation) -> None:
    while generation.state in _STEPS:
        before = generation.state
        _STEPS[before](generation)
        if generation.state == before:
            return
        generation.save()


def _rotating(generation: Generation) -> None:
    if generation.rotating is None:
        jobs.ensure(generation.run.lane, choose_rotating, generation.pk)
    elif not generation.rotating.under_way:
        _ask_for_patch(generation)


def _ask_for_patch(generation: Generation) -> None:
    generation.state = State.AWAITING if generation.run.reflector == Run.Reflector.EXTERNAL else State.REFLECTING


def _reflecting(generation: Generation) -> None:
    if not progress.needs_patch(generation):
        generation.state = State.REVIEW
    elif generation.state == State.AWAITING:
        return
    elif progress.out_of_repairs(generation):
        error = generation.patches.latest("pk").error
        progress.conclude(generation, Outcome.DISCARDED, f"After {progress.REPAIRS} repairs: {error}")
    else:
        jobs.ensure(generation.run.lane, reflect, generation.pk)


def _review(generation: Generation) -> None:
    patch, settings = generation.patches.latest("pk"), generation.run.settings
    wanted = settings.review == "every" or (settings.review == "flagged" and patch.flags)
    if patch.status in (Patch.Status.CHECKED, Patch.Status.WAITING) and not wanted and may_run(patch.source):
        patch.status = Patch.Status.APPROVED
        patch.save()
    elif patch.status == Patch.Status.CHECKED:
        _hold_for_review(patch)
    if patch.status == Patch.Status.REVISE:
        _ask_for_patch(generation)
    elif patch.status == Patch.Status.REJECTED:
        progress.conclude(generation, Outcome.REJECTED, patch.reason)
    elif patch.status == Patch.Status.APPROVED:
        generation.state = State.CHECKING


def _checking(generation: Generation) -> None:
    patch = generation.patches.latest("pk")
    if patch.untried:
        jobs.ensure(generation.run.lane, try_approved, patch.pk)
    elif patch.status == Patch.Status.APPROVED:
        _breed(generation, patch)
    elif generation.manual:
        progress.conclude(generation, Outcome.DISCARDED, patch.error)
    else:
        _ask_for_patch(generation)


def _hold_for_review(patch: Patch) -> None:
    run = patch.generation.run
    patch.status = Patch.Status.WAITING
    patch.save()
    deadlines.start(patch, run)
    timeline.note(run, f"{patch.generation} has a patch for review: {patch.title}", link=patch.get_absolute_url())


def _breed(generation: Generation, patch: Patch) -> None:
    run, own_work = generation.run, generation.manual and patch.writer == str(patch.decided_by)
    program = Program.objects.create(
        team_id=run.team_id,
        name=f"r{run.pk}-g{generation.number}",
        title=patch.title,
        evolved=True,
        source=patch.final_source,
        parent=patch.parent.program,
        author=patch.decided_by if patch.edited_source or own_work else None,
        writer=patch.writer,
        approver=str(patch.decided_by or ""),
    )
    generation.child = Candidate.objects.create(
        run=run, program=program, number=generation.number, parent=patch.parent, partner=patch.partner
    )
    reserve.hold_back(run)
    if run.settings.kind == "gepa" and generation.rotating:
        cases = [case for step in generation.rotating.steps.order_by("pk") for case in step.cases]
        generation.screening = evaluations.begin(program, run.bench, cases, run.account, "rotating")
    generation.state = State.SCREENING


def _screening(generation: Generation) -> None:
    run, child, screening = generation.run, _child(generation), generation.screening
    if screening and screening.under_way:
        return
    if screening and generation.rotating and not racing.ahead(generation.rotating.scores, screening.scores):
        generation.child = None
        child.delete()
        progress.conclude(generation, Outcome.SCREENED_OUT)
        return
    static = Cases.from_json(run.cases).static
    raced = (
        run.settings.racing and not generation.manual and affordable(run, [leader_at(run, generation.horizon)]) != []
    )
    child.evaluation = evaluations.begin(child.program, run.bench, static, run.account, "static", raced=raced)
    child.save()
    generation.state = State.SCORING


def _scoring(generation: Generation) -> None:
    child = _child(generation)
    evaluation, rival = static_of(child), leader_at(generation.run, generation.horizon)
    if evaluation.status == Evaluation.Status.HELD:
        contest.race(evaluation, rival)
    if evaluation.under_way:
        return
    words = contest.result_in_words(evaluation, rival)
    timeline.note(
        generation.run,
        f"{child} ({child.program.title}): {words}. {evaluation.error}".strip(),
        link=child.get_absolute_url(),
    )
    if evaluation.scored:
        generation.state = State.CONFIRMING
    else:
        progress.conclude(generation, Outcome(evaluation.status), evaluation.error)


def _confirming(generation: Generation) -> None:
    if _next_in_order(generation):
        contest.confirm(generation, _child(generation))


def _concluded(generation: Generation) -> None:
    run = generation.run
    if _next_in_order(generation):
        run.leader = generation.leader = generation.leader or leader_at(run, generation.number)
        generation.state = State.DONE
        reserve.hold_back(run)


def _child(generation: Generation) -> Candidate:
    assert generation.child is not None
    return generation.child


def _next_in_order(generation: Generation) -> bool:
    return not generation.run.generations.filter(number__lt=generation.number).exclude(state=State.DONE).exists()


_STEPS = {
    State.ROTATING.value: _rotating,
    State.REFLECTING.value: _reflecting,
    State.AWAITING.value: _reflecting,
    State.REVIEW.value: _review,
    State.CHECKING.value: _checking,
    State.SCREENING.value: _screening,
    State.SCORING.value: _scoring,
    State.CONFIRMING.value: _confirming,
    State.CONCLUDED.value: _concluded,
}
