"""What people can do to a run. Each action shows on its timeline."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from benchmarks.evaluation import evaluations
from benchmarks.evaluation.benches import bench_for
from benchmarks.models import Bench, Case, Evaluation
from evolution.models import Candidate, Generation, Patch, Run
from evolution.search import deadlines, progress, reserve, testing, timeline
from evolution.search.cases import Cases
from evolution.search.pool import confirmations
from evolution.search.reflecting import reflect
from evolution.settings import CHOICES, LIVE, OPTIONS
from mstar_runtime.text import clean, one_line
from providers import webhooks
from providers.billing.caps import Caps, check_caps
from providers.choices import Cast
from providers.models import Account
from teams import audit
from teams.errors import Conflict, Refused
from teams.models import User
from workers import jobs
from workers.models import Lane

MAX_PINS = 10


@dataclass(frozen=True)
class Actor:
    """Who steers, and why."""

    by: User | None = None
    reason: str = ""


@contextmanager
def steering(run: Run, actor: Actor) -> Iterator[list[str]]:
    """Lock and refresh the run, and yield a list for what was done. Then save the run, log the list, and wake it."""
    with transaction.atomic():
        Lane.lock(run.account.lane_id)
        run.refresh_from_db()
        done: list[str] = []
        yield done
        run.save()
        for text in done:
            timeline.note(run, text, kind="steering", by=actor.by, reason=actor.reason)
            audit.record(run.team, actor.by, f"steered {run}: {text.partition(':')[0]}")
        jobs.wake(run.lane)


def pause(run: Run, actor: Actor) -> None:
    with steering(run, actor) as done:
        _require_live(run)
        if not run.lane.paused:
            jobs.pause(run.lane, f"Paused by {actor.by or 'the command line'}.", Lane.Pause.PERSON)
            run.status = Run.Status.PAUSED
            webhooks.announce(run.team, f"{run} has paused.", run.get_absolute_url(), run.status)
            done.append("Paused the run.")


def resume(run: Run, actor: Actor) -> None:
    with steering(run, actor) as done:
        if run.status == Run.Status.STOPPED:
            reopen(run)
            done.append("Resumed the run.")
        elif run.lane.paused:
            _unpause(run)
            done.append("Resumed the run.")


def stop(run: Run, actor: Actor) -> None:
    with steering(run, actor) as done:
        _require_live(run)
        done += _abandon_generations(run)
        testing.abandon(run)
        evaluations.call_off_retries(run.account.evaluations.all())
        under_way = [Evaluation.Status.RUNNING, Evaluation.Status.HELD]
        for evaluation in run.account.evaluations.filter(status__in=under_way):
            evaluations.stop(evaluation, "The run was stopped.")
        run.status, run.ending = Run.Status.STOPPED, f"Stopped by {actor.by or 'the command line'}."
        done.append("Stopped the run, with no final test.")


def finish_now(run: Run, actor: Actor) -> None:
    with steering(run, actor) as done:
        if run.status == Run.Status.FINISHED:
            if (best := testing.untested(run)) is None:
                raise Conflict(f"{run} has already finished.")
            _unpause(run)
            done.append(f"Asked for a final test of {best}.")
            return
        done += _abandon_generations(run)
        for evaluation in confirmations(run):
            evaluations.stop(evaluation, "The run was ended first.")
        _unpause(run)
        run.ending = f"Ended early by {actor.by or 'the command line'}."
        run.streak_start, run.test_wanted = run.last_generation, True
        done.append("Ended the search, and asked for the final test.")


def add_generations(run: Run, count: int, actor: Actor) -> None:
    if count < 1:
        raise Refused("Add at least 1 generation.")
    with steering(run, actor) as done:
        begun = run.generations.filter(manual=False).count()
        total = (begun if run.ending else run.settings.generations) + count
        run.stored_settings = run.settings.changed(generations=total).to_json()
        reopen(run)
        done.append(f"Added {_generations(count)}, making {total}.")


def remove_generations(run: Run, count: int, actor: Actor) -> None:
    if count < 1:
        raise Refused("Take off at least 1 generation.")
    with steering(run, actor) as done:
        _require_live(run)
        promised = run.generations.filter(manual=False).count() + bool(run.next_parent_id)
        spare = 0 if run.ending else run.settings.generations - max(promised, 1)
        if count > spare:
            raise Refused(f"Only generations that have not begun can be taken off, and this run has {spare}.")
        total = run.settings.generations - count
        run.stored_settings = run.settings.changed(generations=total).to_json()
        done.append(f"Took off {_generations(count)}, leaving {total}.")


def _generations(count: int) -> str:
    return "1 generation" if count == 1 else f"{count} generations"


def set_caps(run: Run, caps: Caps, actor: Actor) -> None:
    """Change the run's caps, and resume it if a cap paused it."""
    check_caps(caps, run.cast.paid)
    with steering(run, actor) as done:
        Account.objects.filter(pk=run.account_id).update(max_cost=caps.cost, max_calls=caps.calls)
        run.account.refresh_from_db()
        if run.cases and not (run.ending and run.tests.exists()):
            reserve.hold_back(run)
        if run.lane.pause_kind == Lane.Pause.CAP and not run.ended:
            _unpause(run)
        elif run.lane.pause_kind == Lane.Pause.CAP and run.retrying:
            jobs.resume(run.lane)
        done.append("Removed the cap." if caps == Caps() else f"Set the cap to {caps}.")


def adjust(run: Run, actor: Actor, **changes: Any) -> None:
    if fixed := changes.keys() - {*LIVE}:
        raise Refused(f"{min(fixed)} cannot change during a run. Fork the run to change it.")
    with steering(run, actor) as done:
        before = run.settings
        after = before.changed(**{name: clean(v).strip() if isinstance(v, str) else v for name, v in changes.items()})
        run.stored_settings = after.to_json()
        if after.review_minutes != before.review_minutes:
            for patch in Patch.objects.filter(generation__run=run, status=Patch.Status.WAITING):
                deadlines.start(patch, run)
        done += [
            _described(name, getattr(after, name)) for name in LIVE if getattr(before, name) != getattr(after, name)
        ]


def recast(run: Run, cast: Cast, actor: Actor) -> None:
    """Change the run's models.

    Scores from two agents cannot share a pool, so once a seed is scored the agent may only move to another address.
    """
    with steering(run, actor) as done:
        before = run.bench, run.test_bench, run.reflector_model
        benches = {bench: _recast(bench, cast) for bench in (run.bench, run.test_bench)}
        if run.baseline and any(_models(old) != _models(new) for old, new in benches.items()):
            raise Refused(
                f"{run} has scores from {run.bench.agent_in_words}. Fork it to go on with another agent or judge."
            )
        for old, new in benches.items():
            run.account.evaluations.filter(bench=old, finished_at=None).update(bench=new)
        run.bench, run.test_bench = benches[run.bench], benches[run.test_bench]
        if cast.reflector and run.reflector != Run.Reflector.EXTERNAL:
            run.reflector, run.reflector_model = Run.Reflector.MODEL, cast.reflector
        if before != (run.bench, run.test_bench, run.reflector_model):
            done.append(
                f"Changed the models or their settings. Agent: {run.bench.agent_in_words}. "
                f"Patches: {run.reflector_name}."
            )


def rename(run: Run, name: str, actor: Actor) -> None:
    if not (name := one_line(name)) or len(name) > 200:
        raise Refused("A run's name needs 1 to 200 characters.")
    with steering(run, actor) as done:
        run.name = name
        done.append(f"Renamed the run: {name}")


def archive(run: Run, archived: bool, actor: Actor) -> None:
    with steering(run, actor) as done:
        if archived and not run.ended:
            raise Refused("Stop or finish the run before you archive it.")
        run.archived = archived
        done.append("Archived the run." if archived else "Brought the run back from the archive.")


def pin(run: Run, case: Case, pinned: bool, actor: Actor) -> None:
    if case.sealed or case.practice or case.dataset_id != run.bench.dataset_id:
        raise Refused("Only this run's open cases can be pinned. No reflector may see a sealed one.")
    if pinned and case.pk in Cases.from_json(run.cases).confirm:
        raise Refused("This case is kept for confirming a new leader, so no reflector may see it.")
    with steering(run, actor) as done:
        run.pinned = [each for each in run.pinned if each != case.pk]
        if pinned:
            run.pinned.append(case.pk)
        if len(run.pinned) > MAX_PINS:
            raise Refused(f"{MAX_PINS} cases are pinned already. Unpin one first.")
        done.append(f"{'Pinned' if pinned else 'Unpinned'} a case: {case.question[:200]}")


def choose_parent(candidate: Candidate, actor: Actor) -> None:
    if not candidate.scored or candidate.retired:
        raise Refused(f"{candidate} cannot breed: a parent must be fully scored, and not retired.")
    with steering(candidate.run, actor) as done:
        done += _book_next_generation(candidate.run, candidate, None)
        done.append(f"Chose {candidate} as the next parent.")


def merge(parent: Candidate, partner: Candidate, actor: Actor) -> None:
    """Make the next generation patch `parent`, and show its reflector `partner` too."""
    run = parent.run
    if parent == partner or not all(each.scored and not each.retired for each in (parent, partner)):
        raise Refused("A merge takes two programs that are fully scored, and not retired.")
    if run.reflector == Run.Reflector.RULES:
        raise Refused("The rule-based reflector cannot merge programs. Choose a reflector model under Steer.")
    with steering(run, actor) as done:
        done += _book_next_generation(run, parent, partner)
        done.append(f"Asked for {partner} to be merged into {parent} in the next generation.")


def _book_next_generation(run: Run, parent: Candidate, partner: Candidate | None) -> list[str]:
    """Give the next generation its parents. If the last has begun, add one, and return a line that says so."""
    if run.ending:
        raise Conflict(f"The search of {run} has ended. Add a generation first.")
    run.next_parent, run.next_partner = parent, partner
    total = run.generations.filter(manual=False).count() + 1
    if total <= run.settings.generations:
        return []
    run.stored_settings = run.settings.changed(generations=total).to_json()
    return [f"Added 1 generation, making {total}, since the last had begun."]


def retire(candidate: Candidate, retired: bool, actor: Actor) -> None:
    run = candidate.run
    with steering(run, actor) as done:
        branch = {candidate.pk}
        for pk, parent in run.candidates.order_by("pk").values_list("pk", "parent"):
            if parent in branch:
                branch.add(pk)
        run.candidates.filter(pk__in=branch).update(retired=retired)
        if retired and branch & {run.next_parent_id, run.next_partner_id}:
            run.next_parent = run.next_partner = None
        who = f"{candidate} and its descendants" if len(branch) > 1 else str(candidate)
        done.append(f"Retired {who}." if retired else f"Restored {who}.")


def score_the_rest(candidate: Candidate, actor: Actor) -> None:
    with steering(candidate.run, actor) as done:
        evaluation = Evaluation.objects.filter(candidate=candidate, status=Evaluation.Status.STOPPED).first()
        if evaluation is None:
            raise Conflict(f"{candidate} was not stopped early, or is being scored already.")
        if candidate.run.ended:
            jobs.resume(candidate.run.lane)
        evaluations.release(evaluation, everything=True)
        done.append(f"Asked for the rest of {candidate}'s cases.")


def reopen(run: Run) -> None:
    """Let the search go on, and call off any final test. A paused run stays paused."""
    testing.abandon(run)
    if run.ended or not run.lane.paused:
        _unpause(run)
    run.ending, run.streak_start, run.archived, run.test_wanted = "", run.last_generation, False, True
    if run.cases:
        reserve.hold_back(run)


def _unpause(run: Run) -> None:
    if run.baseline is None:  # the seeds get another chance
        unscored = [Evaluation.Status.NOT_MEASURED, Evaluation.Status.STOPPED, Evaluation.Status.INVALID]
        run.candidates.filter(evaluation__status__in=unscored).update(evaluation=None)
    jobs.resume(run.lane)
    if run.status != Run.Status.WAITING:
        run.status = Run.Status.RUNNING


def unfinished_work(run: Run) -> list[str]:
    """Name what people have written, approved or asked for, and would lose if the search ended now."""
    patches = Patch.objects.filter(generation__in=_unfinished_generations(run)).filter(
        Q(generation__manual=True) | Q(status=Patch.Status.APPROVED, decided_by__isnull=False)
    )
    unscored = patches.exclude(generation__child__evaluation__status=Evaluation.Status.SCORED).order_by("pk")
    work = [f"the scoring of “{patch}”" for patch in unscored]
    if run.next_partner:
        work.append(f"the merge of {run.next_partner} into {run.next_parent}")
    elif run.next_parent:
        work.append(f"the choice of {run.next_parent} as the next parent")
    return work


def _unfinished_generations(run: Run) -> QuerySet[Generation]:
    return run.generations.exclude(state__in=[Generation.State.DONE, Generation.State.CONCLUDED])


def _abandon_generations(run: Run) -> list[str]:
    """End every generation that is under way or booked. Return a line for each thing that a person loses."""
    lost, unfinished = unfinished_work(run), _unfinished_generations(run)
    jobs.cancel(reflect, unfinished.values("pk"))
    for generation in unfinished:
        progress.abandon(generation)
    run.next_parent = run.next_partner = None
    return [f"Called off: {each}." for each in lost]


def _require_live(run: Run) -> None:
    if run.ended:
        raise Conflict(f"{run} has already {run.status}.")


def _recast(bench: Bench, cast: Cast) -> Bench:
    if replace(cast, reflector=None, sources=bench.sources) == bench.cast and bench.evaluations.exists():
        return bench
    return bench_for(
        bench.dataset,
        replace(cast, sources=bench.sources),
        scorer=bench.scorer,
        scorer_version=bench.scorer_version,
        limits=bench.limits,
        attempts=bench.attempts,
        episodes=bench.episodes,
    )


def _models(bench: Bench) -> list[object]:
    """Return what must stay the same for scores to compare.

    The output limit may change, since only whole replies are scored.
    """
    roles = (bench.agent, bench.judge, bench.embedder, bench.answerer)
    return [bench.system_prompt, *(each and (each.name, each.options | {"output_limit": None}) for each in roles)]


def _described(name: str, value: Any) -> str:
    if name == "guidance":
        return f"Gave the reflector guidance: {value}" if value else "Removed the reflector's guidance."
    return f'Set "{OPTIONS[name].label}" to: {CHOICES.get(name, {}).get(value, value)}'
