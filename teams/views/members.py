from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST

from teams import access, audit, membership
from teams.errors import Refused
from teams.models import AuditEntry, Invitation, Membership, Role
from teams.pages import number, page_of, refusals_shown


@require_GET
def team(request: HttpRequest) -> HttpResponse:
    current = access.current_team(request)
    context = {
        "members": current.memberships.select_related("user").order_by("pk"),
        "invitations": Invitation.objects.filter(team=current, expires_at__gte=timezone.now()).select_related("by"),
        "roles": Role.choices,
        "link": request.session.pop("link", None) if "X-Live" not in request.headers else None,
    }
    return render(request, "teams/team.html", context)


@require_POST
def invite(request: HttpRequest) -> HttpResponse:
    link = membership.invite(
        access.current_team(request, Role.ADMIN), _role(request), request.POST.get("note", ""), access.person(request)
    )
    request.session["link"] = [
        "Send this invitation. It works once, for 7 days, and is not shown again.",
        request.build_absolute_uri(link),
    ]
    return redirect("team")


@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    invitation = access.find(request, Invitation.objects.all(), Role.ADMIN, pk=pk)
    audit.record(invitation.team, access.person(request), "withdrew an invitation")
    invitation.delete()
    return redirect("team")


@require_POST
def member(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(Membership, pk=pk, team__in=list(access.memberships(request)))
    access.require(request, row.team_id, Role.ADMIN)
    action, by = request.POST.get("action"), access.person(request)
    with refusals_shown(request):
        if action == "reset":
            link = request.build_absolute_uri(membership.reset_link(row, by))
            request.session["link"] = [
                f"Send this to {row.user}. It signs them in once, within a day, to set a password.",
                link,
            ]
        else:
            membership.set_role(row, None if action == "remove" else _role(request), by)
            messages.success(request, f"{row.user} was removed." if action == "remove" else "The role was changed.")
    return redirect("team" if row.user != by else "account")


@require_GET
def audit_trail(request: HttpRequest) -> HttpResponse:
    entries = AuditEntry.objects.filter(team=access.current_team(request, Role.ADMIN)).order_by("-pk")
    return render(request, "teams/audit.html", {"page": page_of(request, entries)})


def _role(request: HttpRequest) -> Role:
    if (value := number(request.POST.get("role"))) not in Role.values:
        raise Refused("Choose viewer, member or admin.")
    return Role(value)


urlpatterns = [
    path("team/", team, name="team"),
    path("team/invite/", invite, name="invite"),
    path("team/invitations/<int:pk>/withdraw/", withdraw, name="withdraw-invitation"),
    path("team/members/<int:pk>/", member, name="member"),
    path("team/audit/", audit_trail, name="audit"),
]
