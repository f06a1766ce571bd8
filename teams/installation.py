"""Who may create a team. Its admin can aim a connection at the server's network, so the installation decides."""

from teams.accounts import ensure_owner
from teams.models import Installation, Role, User


def anyone_creates_teams() -> bool:
    return Installation.objects.filter(anyone_creates_teams=True).exists()


def let_anyone_create_teams(*, allowed: bool) -> None:
    Installation.objects.update_or_create(pk=1, defaults={"anyone_creates_teams": allowed})


def may_create_team(user: User) -> bool:
    return anyone_creates_teams() or (user == ensure_owner() and user.memberships.filter(role=Role.ADMIN).exists())
