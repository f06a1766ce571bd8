"""Turns refusals into pages."""

from collections.abc import Callable

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from mstar_runtime.errors import Unavailable
from teams.errors import Conflict, Refused


class Refusals:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return JsonResponse(
                {"error": {"code": "bad_request", "message": "An address cannot hold a NUL."}}, status=400
            )
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError):
            return HttpResponse(
                f"The database failed, and nothing was changed: {error}. Try again.", "text/plain", status=503
            )
        if not isinstance(error, Refused | Unavailable):
            return None
        status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, Refused) else 503
        return render(request, "refused.html", {"problem": str(error)}, status=status)
