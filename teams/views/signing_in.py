from axes.utils import reset
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, BaseUserCreationForm, SetPasswordForm, UsernameField
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from teams import access, accounts, membership
from teams.models import Membership, SignInLink, User
from teams.pages import next_address, refusals_on, refusals_shown

BACKEND = "django.contrib.auth.backends.ModelBackend"


class NewAccountForm(BaseUserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]
        field_classes = {"username": UsernameField}  # the sign-in form normalises a name in the same way


class SignInForm(AuthenticationForm):
    def clean_username(self) -> str:
        """Return the account's own spelling, under which failed attempts are counted too."""
        return accounts.account_name(self.cleaned_data["username"])


sign_in = LoginView.as_view(template_name="teams/sign_in.html", next_page="home", authentication_form=SignInForm)


@login_not_required
@never_cache
@require_http_methods(["GET", "POST"])
def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    link = accounts.open_link(token)
    if link is None:
        return _spent_link(request)
    posted = request.method == "POST"
    form = SetPasswordForm(link.user, request.POST if posted else None) if link.by else None
    if not (form.is_valid() if form else posted or _is_owner_at_the_server(request, link)):
        return render(request, "teams/link.html", {"link": link, "form": form})
    user = accounts.redeem(token, form.cleaned_data["new_password1"] if form else None)
    if user is None:
        return _spent_link(request)
    reset(username=user.username)
    login(request, user, BACKEND)
    if form:
        messages.success(request, "Your password is set.")
    else:
        request.session["may_set_password"] = True
        if user.password and user.has_usable_password() and user != accounts.ensure_owner():
            return redirect("account")
    return redirect(next_address(request, "/"))


def _is_owner_at_the_server(request: HttpRequest, link: SignInLink) -> bool:
    """Return whether the link needs no click. A chat's preview comes from another machine, or through the proxy."""
    local = not settings.MSTAR_URL and request.META.get("REMOTE_ADDR") in ("127.0.0.1", "::1")
    return local and link.user == accounts.ensure_owner()


def _spent_link(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return render(request, "teams/spent.html", status=403)
    messages.info(request, f"That link no longer works. You are signed in as {request.user}.")
    return redirect(next_address(request, "/"))


@login_not_required
@require_http_methods(["GET", "POST"])
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invited = membership.open_invitation(token)
    if invited is None:
        return render(request, "teams/spent.html", status=403)
    known, posted = request.user.is_authenticated, request.method == "POST"
    form = NewAccountForm(request.POST if posted else None)
    if posted and (known or form.is_valid()):
        with refusals_shown(request) if known else refusals_on(form):
            user = access.person(request) if known else form.save(commit=False)
            membership.accept(invited, user)
            login(request, user, BACKEND)
            request.session["team"] = invited.team_id
            return redirect("home")
    held = membership.role_in(invited.team, access.person(request)) if known else None
    return render(request, "teams/invitation.html", {"invitation": invited, "form": form, "held": held})


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    teams = list(access.memberships(request))
    logout(request)
    for team_id in teams:
        membership.access_changed.send(Membership, team_id=team_id)
    return redirect("sign-in")


urlpatterns = [
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-in/<str:token>/", sign_in_link, name="sign-in-link"),
    path("invitations/<str:token>/", invitation, name="invitation"),
    path("sign-out/", sign_out, name="sign-out"),
]
