"""Records who did what in a team."""

from mstar_runtime.text import clean
from teams.models import AuditEntry, Team, User


def record(team: Team, by: User | None, action: str) -> None:
    AuditEntry.objects.create(team=team, actor=by.username if by else "the command line", action=clean(action))
