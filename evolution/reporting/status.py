"""How a run stands, in words."""

from dataclasses import dataclass

from django.utils import timezone

from evolution.control import retrying
from evolution.models import Generation, Run
from evolution.search.pool import confirmations
from workers import jobs, presence


@dataclass(frozen=True)
class Standing:
    kind: str  # a run's status, or unattended
    text: str
    link: str = ""


def standing_of(run: Run) -> Standing:
    lane = run.lane
    if run.ended and run.retrying:
        return Standing(Run.Status.PAUSED if lane.paused else Run.Status.RUNNING, retrying.progress_of(run))
    if run.ended:
        return Standing(run.status, f"Finished. {run.ending}" if run.status == Run.Status.FINISHED else run.ending)
    if lane.paused:
        text = lane.reason if lane.pause_kind == lane.Pause.PERSON else f"Paused. {lane.reason}"
        return Standing(Run.Status.PAUSED, text)
    if (since := presence.unattended_since(lane)) and (seconds := (timezone.now() - since).total_seconds()) > 5:
        waited = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
        return Standing("unattended", f"No worker for {waited}. Start one with `mstar up` or `mstar worker`.")
    return _activity(run)


def last_number(run: Run) -> int:
    """Return the last planned generation's number. A person's child takes a number, but none of the run's count."""
    return run.settings.generations + run.generations.filter(manual=True).count()


def _activity(run: Run) -> Standing:
    active = list(run.generations.exclude(state=Generation.State.DONE).order_by("number"))
    for generation in active:
        if generation.state == Generation.State.REVIEW:
            patch = generation.patches.latest("pk")
            return Standing(Run.Status.WAITING, "Waiting for your review", patch.get_absolute_url())
        if generation.state == Generation.State.AWAITING:
            return Standing(Run.Status.WAITING, "Waiting for a patch from the external reflector")
    if active:
        others = f", with {len(active) - 1} more in flight" if len(active) > 1 else ""
        text = f"{active[0]} of {last_number(run)}: {active[0].get_state_display()}{others}"
        return Standing(Run.Status.RUNNING, ". ".join(filter(None, [text, jobs.doing([run.lane])])))
    if run.baseline_id is None:
        return Standing(Run.Status.RUNNING, jobs.doing([run.lane]) or "Scoring the seeds")
    if not run.ending:
        playing_off = any(each.under_way for each in confirmations(run))
        return Standing(Run.Status.RUNNING, "Playing off the two best" if playing_off else "Choosing a parent")
    if run.tests.filter(concluded=False).exists():
        return Standing(Run.Status.RUNNING, jobs.doing([run.lane]) or "Running the final test")
    return Standing(Run.Status.RUNNING, "Scoring the last cases")
