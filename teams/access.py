"""Who may see and change what. Every view finds its rows through here."""

from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from teams.models import Membership, Owned, Role, Team, User

Row = TypeVar("Row", bound=Owned)


def person(request: HttpRequest) -> User:
    assert isinstance(request.user, User), "the sign-in middleware lets no one else through"
    return request.user


def memberships(request: HttpRequest) -> dict[int, Membership]:
    if "memberships" not in request.__dict__:
        rows = person(request).memberships.select_related("team").order_by("pk")
        request.__dict__["memberships"] = {row.team_id: row for row in rows}
    found: dict[int, Membership] = request.__dict__["memberships"]
    return found


def current_membership(request: HttpRequest) -> Membership | None:
    """That of the row on the page, or else of the team that the person last chose."""
    own = memberships(request)
    chosen = request.__dict__.get("team_id") or request.session.get("team", 0)
    return own.get(chosen) or next(iter(own.values()), None)


def current_team(request: HttpRequest, role: Role = Role.VIEWER) -> Team:
    membership = current_membership(request)
    if membership is None:
        raise PermissionDenied("You belong to no team. Ask a team's admin for an invitation.")
    _require(membership, role)
    return membership.team


def find(request: HttpRequest, rows: QuerySet[Row], role: Role = Role.VIEWER, **lookup: Any) -> Row:
    """Another team's row is not found, rather than forbidden, so that its existence stays private."""
    own = memberships(request)
    row = get_object_or_404(rows, team__in=list(own), **lookup)
    require(request, row.team_id, role)
    return row


def require(request: HttpRequest, team_id: int, role: Role) -> None:
    request.__dict__["team_id"] = team_id
    _require(memberships(request)[team_id], role)


def role_for(request: HttpRequest) -> Role:
    """For a page that anyone in the team may read, and that members may submit."""
    return Role.MEMBER if request.method == "POST" else Role.VIEWER


def _require(membership: Membership, role: Role) -> None:
    if membership.role < role:
        raise PermissionDenied(f"This needs the {role.label.lower()} role in {membership.team}. Ask one of its admins.")
