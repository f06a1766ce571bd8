"""Decides who may see and change what. Every view finds its rows through here."""

from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from teams.models import Membership, Owned, Role, Team, User
from teams.pages import number

Row = TypeVar("Row", bound=Owned)
MEMBERS_ONLY = "This may quote what customers said to a served memory, so it needs the member role."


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
    """Return the membership for the page's row, or for the page that sent the request, or else the one last used."""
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
        _remember_team(request, membership.team_id)
    return membership.team


def find(request: HttpRequest, rows: QuerySet[Row], role: Role = Role.VIEWER, **lookup: Any) -> Row:
    """Return a row of one of the person's teams. Another team's row gives 404, so that its existence stays private."""
    row = find_for_scores(request, rows, role, **lookup)
    if not may_read(request, row):
        raise PermissionDenied(f"{MEMBERS_ONLY} Ask one of your team's admins. You can still read each run's verdict.")
    return row


def find_for_scores(request: HttpRequest, rows: QuerySet[Row], role: Role = Role.VIEWER, **lookup: Any) -> Row:
    """Return a row even if it is for members only. The caller must ask `may_read` before it shows any text."""
    row = get_object_or_404(rows, team__in=list(memberships(request)), **lookup)
    require(request, row.team_id, role)
    return row


def may_read(request: HttpRequest, row: Owned) -> bool:
    return not row.hidden_from(memberships(request)[row.team_id].role)


def require(request: HttpRequest, team_id: int, role: Role) -> None:
    request.__dict__["team_id"] = team_id
    membership = memberships(request)[team_id]
    if membership.role < role:
        raise PermissionDenied(f"This needs the {role.label.lower()} role in {membership.team}. Ask one of its admins.")
    if request.method == "POST":
        _remember_team(request, team_id)


def role_for(request: HttpRequest) -> Role:
    """Return the role needed on a page that anyone in the team may read, and that members may submit."""
    return Role.MEMBER if request.method == "POST" else Role.VIEWER


def _named_team(request: HttpRequest) -> int:
    return number(request.POST.get("team") or request.GET.get("team") or request.headers.get("X-Team"))


def _remember_team(request: HttpRequest, team_id: int) -> None:
    """Keep the team for the next page, unless the page sent this request automatically."""
    automatic = "X-Live" in request.headers or "HX-Request" in request.headers
    if not automatic and len(memberships(request)) > 1 and request.session.get("team") != team_id:
        request.session["team"] = team_id
