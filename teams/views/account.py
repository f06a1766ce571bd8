from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods, require_POST

from teams import access, membership, tokens
from teams.models import Role, Token
from teams.pages import next_address, number, refusals_shown, show_once, shown_once


@require_http_methods(["GET", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    user = access.person(request)
    fresh = request.session.get("may_set_password") or not user.has_usable_password()
    form = (SetPasswordForm if fresh else PasswordChangeForm)(user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop("may_set_password", None)
        messages.success(request, "Your password is set.")
        return redirect("account")
    context = {
        "form": form,
        "memberships": access.memberships(request).values(),
        "may_create_team": membership.may_create_team(user),
        "tokens": user.tokens.select_related("team").order_by("pk"),
        "secret": shown_once(request, "new_token"),
    }
    return render(request, "teams/account.html", context)


@require_POST
def switch_team(request: HttpRequest, pk: int) -> HttpResponse:
    if pk not in access.memberships(request):
        raise Http404
    request.session["team"] = pk
    return redirect("home")


@require_POST
def new_team(request: HttpRequest) -> HttpResponse:
    with refusals_shown(request):
        request.session["team"] = membership.create_team(request.POST.get("name", ""), access.person(request)).pk
        return redirect("team")
    return redirect("account")


@require_POST
def new_token(request: HttpRequest) -> HttpResponse:
    name, read_only = request.POST.get("name", ""), bool(number(request.POST.get("read_only")))
    secret = tokens.issue(access.current_team(request), access.person(request), name, read_only=read_only)
    show_once(request, "new_token", secret)
    return redirect("account")


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token, by = access.find(request, Token.objects.all(), pk=pk), access.person(request)
    if token.user != by:
        access.require(request, token.team_id, Role.ADMIN)
    tokens.revoke(token, by)
    messages.success(request, f"The token {token} no longer works.")
    return redirect(next_address(request, reverse("account")))


urlpatterns = [
    path("account/", account, name="account"),
    path("account/teams/new/", new_team, name="new-team"),
    path("account/teams/<int:pk>/", switch_team, name="switch-team"),
    path("account/tokens/new/", new_token, name="new-token"),
    path("account/tokens/<int:pk>/revoke/", revoke_token, name="revoke-token"),
]
