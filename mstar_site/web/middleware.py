"""Turns refusals into pages, and audits downloads."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.http import parse_header_parameters

from mstar_runtime.errors import Unavailable
from teams import access, audit
from teams.errors import Conflict, Refused

SECRET_FIELDS = ("password", "key", "url")


def refusal(request: HttpRequest, problem: str, status: int) -> HttpResponse:
    return render(request, "refused.html", {"problem": problem}, status=status)


def api_failure(status: int, message: str) -> HttpResponse:
    return JsonResponse({"error": {"code": HTTPStatus(status).name.lower(), "message": message}}, status=status)


class SignInRequired(LoginRequiredMiddleware):
    """A form that arrives after its session has ended is handed back, to be sent again."""

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if request.method != "POST":
            return super().handle_no_permission(request, view_func)
        if request.path == "/sign-out/":
            return redirect("sign-in")
        if "HX-Request" in request.headers:
            return HttpResponse(status=401)
        fields = [(name, value) for name, values in request.POST.lists() for value in values]
        whole = not request.FILES and not any(
            value and name != "form_key" and any(word in name for word in SECRET_FIELDS) for name, value in fields
        )
        typed = [value for name, value in fields if name in ("text", "reason", "guidance", "source", "patch") and value]
        return render(request, "signed_out.html", {"fields": fields if whole else [], "typed": typed}, status=401)


class AuditDownloads:
    """Record each file that leaves through a page or the API."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        disposition, details = parse_header_parameters(response.get("Content-Disposition", ""))
        if disposition == "attachment":
            member = getattr(request, "auth", None) or access.current_membership(request)
            if member:
                audit.record(member.team, member.user, f"downloaded {details.get('filename')} from {request.path}")
        return response


class Refusals:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return api_failure(400, "An address cannot hold a NUL.")
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError):
            return HttpResponse(
                f"The database failed, and nothing was changed: {error}. Try again.", "text/plain", status=503
            )
        if isinstance(error, Refused):
            return refusal(request, str(error), 409 if isinstance(error, Conflict) else 400)
        return refusal(request, str(error), 503) if isinstance(error, Unavailable) else None
