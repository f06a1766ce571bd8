"""One program against another: a child's race and confirmation, and the play-off between the two best."""

from django.db.models import Max

from benchmarks.evaluation import evaluations, faults
from benchmarks.models import Evaluation
from benchmarks.statistics import differences
from evolution.models import Candidate, Generation, Run
from evolution.policies import confirmation, racing
from evolution.policies.confirmation import Decision
from evolution.policies.evidence import Evidence, mean
from evolution.search import budgets, progress, timeline
from evolution.search.cases import Cases
from evolution.search.pool import confirmations, evidence_of, leader_at, ranked, static_of


def race(evaluation: Evaluation, rival: Candidate) -> None:
    """Stop an evaluation that is held between two blocks, or let its next block run."""
    looks = evaluation.steps.latest("block").block  # one after each block but the last
    theirs, ours = static_of(rival).scores, evaluation.scores
    so_far = f"after {evaluation.done} of {evaluation.cases} cases"
    if not racing.stops(theirs, ours, looks):
        evaluations.release(evaluation)
    elif not faults.has_score(evaluation.measured, evaluation.done):
        first = evaluation.results.filter(score=None).earliest("case")
        cause = first.trace.get("reason", "")
        evaluations.give_up(evaluation, f"Only {evaluation.measured} were measured {so_far}. {cause}".strip())
    elif racing.beaten(theirs, ours, looks):
        evaluations.stop(evaluation, f"Clearly worse than {rival} {so_far}.")
    else:
        evaluations.stop(evaluation, f"Clearly behind {rival} {so_far}, once its lost cases count as zero.")


def result_in_words(evaluation: Evaluation, rival: Candidate) -> str:
    """Describe a child's result. A partial score is given only as a paired difference from the rival."""
    if evaluation.scored:
        return f"scored {evaluation.score:.3f}{losses(evaluation)}"
    if evaluation.status != Evaluation.Status.STOPPED:
        return evaluation.get_status_display()
    gaps = differences(static_of(rival).marks, evaluation.marks)
    paired = f", {mean(gaps):+.3f} against {rival} on the same {_cases(len(gaps))}" if gaps else ""
    return f"{evaluation.get_status_display()}{paired}{losses(evaluation)}"


def losses(evaluation: Evaluation) -> str:
    return f", and lost {_cases(len(evaluation.lost))}" if evaluation.lost else ""


def confirm(generation: Generation, child: Candidate) -> None:
    """Decide whether the child leads, drawing fresh cases as needed.

    Generations do this one at a time and in order, so the evidence that each finds never depends on timing.
    """
    if _decided_by_budget(generation, child):
        return
    while not any(each and each.under_way for each in (generation.challenge, generation.defence)):
        run = generation.run
        leader, tried = leader_at(run, generation.number), list(confirmations(run))
        theirs, ours = evidence_of(leader, tried), evidence_of(child, tried)
        own = [each for each in tried if each.program_id == child.program_id]
        fresh = _next_draw(run, ours)
        decision = confirmation.decide(theirs, ours, draws=len(own), cases_left=bool(fresh))
        if child.retired or any(each.status == Evaluation.Status.INVALID for each in own):
            decision = Decision.UNCONFIRMED if own else Decision.BEHIND
        if decision != Decision.DRAW:
            _conclude(generation, child, decision, _figures(leader, theirs, ours, drawn=bool(own)))
            return
        generation.challenge = evaluations.begin(child.program, run.bench, fresh, run.account, "confirmation")
        generation.defence = evaluations.begin(leader.program, run.bench, fresh, run.account, "confirmation")
        generation.save()


def play_off(run: Run) -> bool:
    """Try the two best programs on more fresh cases while they are close. Return whether that is over."""
    while not any(each.under_way for each in confirmations(run)):
        top, tried = ranked(run)[:2], list(confirmations(run))
        if len(top) < 2 or not any(each.parent_id for each in top):
            return True
        best, runner_up = (evidence_of(each, tried) for each in top)
        fresh = _next_draw(run, best, runner_up)
        if not (fresh and confirmation.too_close(best, runner_up) and _play_off_draws_left(run) > 0):
            return True
        for each in top:
            evaluations.begin(each.program, run.bench, fresh, run.account, "confirmation")
        words = f"{top[0]} and {top[1]} are too close to call, so they play off on {_cases(len(fresh), 'fresh case')}."
        timeline.note(run, words, link=top[0].get_absolute_url())
    return False


def _play_off_draws_left(run: Run) -> int:
    """Count the draws that remain. Those since the last child was scored and confirmed are the play-off's."""
    last = run.generations.aggregate(scored=Max("child__evaluation", default=0), confirmed=Max("defence", default=0))
    before = confirmations(run).filter(pk__lte=max(last.values())).count()
    return confirmation.play_off_draws(before // 2) - (confirmations(run).count() - before) // 2


def _decided_by_budget(generation: Generation, child: Candidate) -> bool:
    run = generation.run
    if not (limits := run.settings.budgets):
        return False
    leader = leader_at(run, generation.number)
    if excess := budgets.excess(child, limits):
        note = f"{child} cannot lead: it takes {excess}."
    elif budgets.excess(leader, limits) and not child.retired:
        generation.leader, note = child, f"{child} takes the lead: it is within the budget, and {leader} is not."
    else:
        return False
    timeline.note(run, note, link=child.get_absolute_url())
    progress.conclude(generation, Generation.Outcome.SCORED, note)
    return True


def _next_draw(run: Run, *programs: Evidence) -> list[int]:
    return confirmation.next_draw(Cases.from_json(run.cases).confirm, run.settings.confirm, *programs)


def _figures(leader: Candidate, theirs: Evidence, ours: Evidence, *, drawn: bool) -> str:
    kind, before, after = ("fresh", theirs.fresh, ours.fresh) if drawn else ("static", theirs.static, ours.static)
    if not (gaps := differences(before.marks, after.marks)):
        return f"not measured on {kind} cases"
    lost = f", and {len(after.lost)} more could not be measured" if after.lost else ""
    return f"{mean(gaps):+.3f} against {leader} on {_cases(len(gaps), f'{kind} case')}{lost}"


def _conclude(generation: Generation, child: Candidate, decision: Decision, figures: str) -> None:
    note = ""
    if decision == Decision.LEADS:
        generation.leader, note = child, f"{child} takes the lead: {figures}."
    elif generation.challenge:
        note = f"{child} is not confirmed: {figures}."
    elif decision == Decision.UNCONFIRMED:
        note = f"{child} is ahead by too little to confirm: {figures}."
    if note:
        timeline.note(generation.run, note, link=child.get_absolute_url())
    progress.conclude(generation, Generation.Outcome.SCORED, note)


def _cases(count: int, noun: str = "case") -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
