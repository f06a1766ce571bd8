"""Looks at a run's rows, and asks for whatever comes next. It is woken after every other job of the run."""

from benchmarks.evaluation import evaluations
from evolution.models import Generation, Run
from evolution.search import budgets, contest, generations, reserve, seeding, testing, timeline
from evolution.search.cases import Cases
from evolution.search.pool import best_seed, draw_parent, draw_partner, leader_at, seen_by, static_of
from evolution.search.preparing import choose_cases
from providers import webhooks
from workers import jobs, push
from workers.lease import Lease

State, Outcome, Status = Generation.State, Generation.Outcome, Run.Status
FAILURES_IN_A_ROW = 3


def conduct(run_id: int, lease: Lease) -> None:
    with lease.saving():
        run = Run.objects.select_related("account__lane", "bench__dataset").filter(pk=run_id).first()
        if run:
            testing.note_retry(run)
        if run and not run.ended:
            over = not run.lane.paused and _advance(run)
            _set_status(run, (Status.FINISHED if run.test_wanted else Status.STOPPED) if over else _status(run))
            run.save()
            push.hint(run.lane)


def _advance(run: Run) -> bool:
    if run.cases is None:
        jobs.ensure(run.lane, choose_cases, run.pk)
        return False
    if run.baseline is None and not _score_seeds(run):
        return False
    while True:
        for generation in run.generations.exclude(state=State.DONE).order_by("number"):
            generations.advance(generation)
        if _pause_on_failures(run) or run.ending or not _open_generation(run):
            break
    if run.leader and run.leader.retired and run.leader != run.baseline:
        run.leader = leader_at(run, run.last_generation)
    idle = not run.generations.exclude(state=State.DONE).exists()
    return bool(run.ending) and idle and not run.lane.paused and (not run.test_wanted or testing.advance(run))


def _score_seeds(run: Run) -> bool:
    seeds = list(run.candidates.filter(number=0).select_related("evaluation", "program").order_by("pk"))
    unsettled = seeding.replaceable(run, seeds)
    if due := [seed for seed in seeds if seed.evaluation is None and seed not in unsettled]:
        reserve.hold_back(run)
    for seed in due:
        seed.evaluation = evaluations.begin(
            seed.program, run.bench, Cases.from_json(run.cases).static, run.account, "static"
        )
        seed.save()
    if unsettled and seeds[0].status != "running":  # rehearsals would take the cores from the first score
        jobs.ensure(run.lane, seeding.choose_species, run.pk)
    if any(seed.status == "running" for seed in seeds):
        return False
    if (best := best_seed(run)) is None:
        causes = (seed.evaluation.error for seed in seeds if seed.evaluation)
        jobs.pause(run.lane, f"No seed could be scored. {next(causes, '')}")
        return False
    run.baseline = run.leader = best
    words = f"The best seed is {best}, with {best.score:.3f}{contest.losses(static_of(best))}."
    if costly := [str(seed) for seed in seeds if budgets.excess(seed, run.settings.budgets)]:
        words += f" Over the budget: {', '.join(costly)}."
    timeline.note(run, words, link=best.get_absolute_url())
    reserve.hold_back(run)
    return True


def _open_generation(run: Run) -> bool:
    """Open the next generation if it is due, and return whether one was opened.

    Generation g waits for all up to g - width, and sees no others, so timing never changes a run.
    """
    settings = run.settings
    number = run.last_generation + 1
    attended = settings.review != "auto" or run.reflector == Run.Reflector.EXTERNAL
    horizon = max(0, number - (1 if attended else settings.width))  # nothing is spent while a person is awaited
    if run.generations.filter(number__lte=horizon).exclude(state=State.DONE).exists():
        return False
    ending = "" if run.next_parent else _reason_to_end(run, horizon)  # a person's choice is always tried
    parent = None if ending else run.next_parent or draw_parent(run, number, horizon, [])
    if parent is None:
        if not run.generations.exclude(state=State.DONE).exists() and contest.play_off(run):
            run.ending = ending or "No program is left to breed from."
            timeline.note(run, f"The search ends. {run.ending}")
        return False
    partner = run.next_partner if run.next_parent else draw_partner(run, parent, number, horizon)
    Generation.objects.create(
        run=run,
        number=number,
        horizon=horizon,
        parent=parent,
        parent_chosen=run.next_parent is not None,
        partner=partner,
        state=State.ROTATING,
    )
    run.next_parent = run.next_partner = None
    return True


def _reason_to_end(run: Run, horizon: int) -> str:
    settings, seen = run.settings, seen_by(run, horizon).filter(number__gt=run.streak_start)
    if seen.filter(outcome=Outcome.EXHAUSTED).exists():
        return "The reflector has nothing left to try."
    if run.generations.filter(manual=False).count() >= settings.generations:
        return "The last generation is done."
    recent = list(seen.reverse().values_list("leader", "child")[: settings.patience]) if settings.patience else []
    if recent and len(recent) == settings.patience and all(leader != child for leader, child in recent):
        return f"{settings.patience} generations in a row brought no confirmed gain."
    return ""


def _pause_on_failures(run: Run) -> bool:
    """Pause the run if its last generations all failed, so that it does not end as if it had searched."""
    latest = list(
        run.generations.filter(state=State.DONE, number__gt=run.streak_start).order_by("-number")[:FAILURES_IN_A_ROW]
    )
    whole_run = len(latest) == run.settings.generations
    if not (latest and all(each.failed for each in latest) and (len(latest) == FAILURES_IN_A_ROW or whole_run)):
        return False
    run.streak_start = latest[0].number
    jobs.pause(run.lane, f"{len(latest)} generations in a row failed. The last: {latest[0].note}")
    return True


def _status(run: Run) -> Run.Status:
    if run.lane.paused:
        return Status.PAUSED
    waiting = run.generations.filter(state__in=[State.REVIEW, State.AWAITING]).exists()
    return Status.WAITING if waiting else Status.RUNNING


def _set_status(run: Run, status: Run.Status) -> None:
    if status == run.status:
        return
    run.status = status
    push.hint_inbox(run.team_id)
    if status == Status.PAUSED:
        timeline.note(run, f"Paused. {run.lane.reason}", kind="state")
    words = {Status.WAITING: "is waiting for you", Status.PAUSED: "has paused", Status.FINISHED: "has finished"}
    if status in words:
        webhooks.announce(run.team, f"{run} {words[status]}.", run.get_absolute_url(), status)
