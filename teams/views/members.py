from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST

from teams import access, accounts, membership
from teams.errors import Refused
from teams.models import AuditEntry, Invitation, Membership, Role, SignInLink, Team, Token
from teams.pages import number, page_of, refusals_shown, show_once, shown_once


@require_GET
def team(request: HttpRequest) -> HttpResponse:
    current = access.current_team(request)
    invitations = Invitation.objects.filter(team=current, expires_at__gte=timezone.now())
    context = {
        "members": current.memberships.select_related("user").order_by("pk"),
        "invitations": invitations.select_related("by").order_by("pk"),
        "links": accounts.open_links(user__memberships__team=current),
        "tokens": Token.objects.filter(team=current).select_related("user").order_by("user", "pk"),
        "roles": Role.choices,
        "link": shown_once(request, "new_link"),
    }
    return render(request, "teams/team.html", context)


@require_POST
def invite(request: HttpRequest) -> HttpResponse:
    current = access.current_team(request, Role.ADMIN)
    link = membership.invite(current, _role(request), request.POST.get("note", ""), access.person(request))
    words = "Send this invitation. It works once, for 7 days, and is not shown again."
    show_once(request, "new_link", [words, request.build_absolute_uri(link)])
    return _back_to(current)


@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    invitation = access.find(request, Invitation.objects.all(), Role.ADMIN, pk=pk)
    membership.withdraw(invitation, access.person(request))
    messages.success(request, "The invitation no longer works.")
    return _back_to(invitation.team)


@require_POST
def revoke_link(request: HttpRequest, pk: int) -> HttpResponse:
    current = access.current_team(request, Role.ADMIN)
    link = get_object_or_404(SignInLink, pk=pk, user__memberships__team=current)
    membership.revoke_link(link, current, access.person(request))
    messages.success(request, f"The link for {link.user} no longer works.")
    return _back_to(current)


@require_POST
def member(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(Membership, pk=pk, team__in=list(access.memberships(request)))
    access.require(request, row.team_id, Role.ADMIN)
    action, by = request.POST.get("action"), access.person(request)
    with refusals_shown(request):
        if action == "reset":
            link = request.build_absolute_uri(membership.reset_link(row, by))
            words = f"Send this to {row.user}. It sets a new password, once, within a day."
            show_once(request, "new_link", [words, link])
        elif action == "remove":
            membership.set_role(row, None, by)
            messages.success(request, f"{row.user} was removed.")
            if row.user == by:
                return redirect("account")
        else:
            role = _role(request)
            membership.set_role(row, role, by)
            messages.success(request, f"{row.user} is {role.with_article}.")
    return _back_to(row.team)


@require_GET
def audit_trail(request: HttpRequest) -> HttpResponse:
    entries = AuditEntry.objects.filter(team=access.current_team(request, Role.ADMIN)).order_by("-pk")
    return render(request, "teams/audit.html", {"page": page_of(request, entries)})


def _back_to(current: Team) -> HttpResponse:
    return redirect(f"{reverse('team')}?team={current.pk}")


def _role(request: HttpRequest) -> Role:
    if (value := number(request.POST.get("role"))) not in Role.values:
        raise Refused("Choose viewer, member or admin.")
    return Role(value)


urlpatterns = [
    path("team/", team, name="team"),
    path("team/invite/", invite, name="invite"),
    path("team/invitations/<int:pk>/withdraw/", withdraw, name="withdraw-invitation"),
    path("team/links/<int:pk>/revoke/", revoke_link, name="revoke-link"),
    path("team/members/<int:pk>/", member, name="member"),
    path("team/audit/", audit_trail, name="audit"),
]
