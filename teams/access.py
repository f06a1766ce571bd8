"""Who may see and change what. Every view finds its rows through here."""

from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from teams.models import Membership, Owned, Role, Team, User
from teams.pages import number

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
    """That of the row on the page, or of the page that the request came from, or else the one last used."""
    own = memberships(request)
    chosen = request.__dict__.get("team_id") or _named_team(request) or request.session.get("team", 0)
    return own.get(chosen) or next(iter(own.values()), None)


def current_team(request: HttpRequest, role: Role = Role.VIEWER) -> Team:
    membership = current_membership(request)
    if membership is None:
        raise PermissionDenied("You belong to no team. Ask a team's admin for an invitation.")
    if _named_team(request) not in (0, *memberships(request)):
        raise PermissionDenied("That page is of a team that you are not in. Ask one of its admins for an invitation.")
    require(request, membership.team_id, role)
    if "team" in request.GET:
        _remember(request, membership.team_id)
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
    if request.method == "POST":
        _remember(request, team_id)


def role_for(request: HttpRequest) -> Role:
    """For a page that anyone in the team may read, and that members may submit."""
    return Role.MEMBER if request.method == "POST" else Role.VIEWER


def _named_team(request: HttpRequest) -> int:
    return number(request.POST.get("team") or request.GET.get("team") or request.headers.get("X-Team"))


def _remember(request: HttpRequest, team_id: int) -> None:
    """So that the next page is of the same team. What a page asks for by itself is no choice of the person's."""
    by_itself = "X-Live" in request.headers or "HX-Request" in request.headers
    if not by_itself and len(memberships(request)) > 1 and request.session.get("team") != team_id:
        request.session["team"] = team_id


def _require(membership: Membership, role: Role) -> None:
    if membership.role < role:
        raise PermissionDenied(f"This needs the {role.label.lower()} role in {membership.team}. Ask one of its admins.")
