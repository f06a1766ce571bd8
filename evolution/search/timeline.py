"""A run's history: what happened, who did it, and why."""

from evolution.models import Event, Run
from mstar_runtime.text import clean
from teams.models import User
from workers import push


def note(
    run: Run, text: str, *, kind: str = "progress", by: User | None = None, reason: str = "", link: str = ""
) -> None:
    Event.objects.create(run=run, kind=kind, text=clean(text), by=by, reason=clean(reason), link=link)
    push.hint(run.lane)
    if kind == "decision":
        push.hint_inbox(run.team_id)
