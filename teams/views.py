from django.contrib.auth import login, logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from teams import accounts


@login_not_required
@require_GET
def sign_in(request: HttpRequest) -> HttpResponse:
    return render(request, "teams/sign_in.html")


@login_not_required
@require_GET
def sign_in_link(request: HttpRequest, token: str) -> HttpResponse:
    if user := accounts.redeem(token):
        login(request, user)
    elif not request.user.is_authenticated:
        return render(request, "teams/sign_in.html", {"spent": True}, status=403)
    return redirect("home")


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in")


urlpatterns = [
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-in/<str:token>/", sign_in_link, name="sign-in-link"),
    path("sign-out/", sign_out, name="sign-out"),
]
