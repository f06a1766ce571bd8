"""Records who did what in a team."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mstar_runtime.text import clean
from teams.models import AuditEntry, Team, User

_no_one = ContextVar("no_one", default="the command line")


def record(team: Team, by: User | None, action: str) -> None:
    AuditEntry.objects.create(team=team, actor=by.username if by else _no_one.get(), action=clean(action))


@contextmanager
def acting_as(name: str) -> Iterator[None]:
    """Record under this name whatever is done by no person."""
    before = _no_one.set(name)
    try:
        yield
    finally:
        _no_one.reset(before)
