from axes.utils import reset
from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import BaseUserCreationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from teams import access, accounts, membership
from teams.models import Membership, User
from teams.pages import next_address, refusals_on

BACKEND = "django.contrib.auth.backends.ModelBackend"


class NewAccountForm(BaseUserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]


@login_not_required
@require_GET
def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    if user := accounts.redeem(token):
        reset(username=user.username)
        login(request, user, BACKEND)
        request.session["may_set_password"] = True
        if user.password and user.has_usable_password() and user != accounts.ensure_owner():
            return redirect("account")
    elif not request.user.is_authenticated:
        return render(request, "teams/spent.html", status=403)
    return redirect(next_address(request, "/"))


@login_not_required
@require_http_methods(["GET", "POST"])
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invited = membership.open_invitation(token)
    if invited is None:
        return render(request, "teams/spent.html", status=403)
    form = NewAccountForm(request.POST or None)
    known = request.user.is_authenticated
    if request.method == "POST" and (known or form.is_valid()):
        with refusals_on(form):
            user = access.person(request) if known else form.save(commit=False)
            membership.accept(invited, user)
            login(request, user, BACKEND)
            request.session["team"] = invited.team_id
            return redirect("home")
    return render(request, "teams/invitation.html", {"invitation": invited, "form": form})


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    teams = list(access.memberships(request))
    logout(request)
    for team_id in teams:
        membership.access_changed.send(Membership, team_id=team_id)
    return redirect("sign-in")


urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="teams/sign_in.html", next_page="home"), name="sign-in"),
    path("sign-in/<str:token>/", sign_in_link, name="sign-in-link"),
    path("invitations/<str:token>/", invitation, name="invitation"),
    path("sign-out/", sign_out, name="sign-out"),
]
