"""The API under /api/v1/."""

from typing import Any

from csp.decorators import csp_update
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from mstar_runtime.errors import Unavailable
from mstar_site.api import comparisons, datasets, deployments, drafts, library, patches, programs, runs
from mstar_site.api.access import Bearer
from mstar_site.web.middleware import api_failure as failure
from teams.errors import Conflict, Refused

DESCRIPTION = (
    "Send a personal token as `Authorization: Bearer TOKEN`; make one on your account page, or with `mstar token`. "
    "A request that repeats an `Idempotency-Key` header gets the first answer, and does nothing, for 7 days. "
    'Lists take `limit` and `offset`, and return `items` and `count`. Every error is `{"error": {"code", "message"}}`.'
)
_STATUSES = {Conflict: 409, Refused: 400, PermissionDenied: 403, Unavailable: 503, OperationalError: 503}

api = NinjaAPI(
    title="Mstar",
    version="1",
    description=DESCRIPTION,
    auth=Bearer(),
    docs_decorator=csp_update({"style-src": ["'unsafe-inline'"], "img-src": ["data:"]}),  # Swagger UI needs both
)
for module in (datasets, drafts, runs, patches, programs, library, comparisons, deployments):
    api.add_router("", module.router, tags=[module.__name__.rpartition(".")[2]])


def _handle(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, ValidationError):
        return failure(422, "; ".join(f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg']}" for each in error.errors))
    if isinstance(error, AuthenticationError):
        return failure(401, "Send a valid token, as Authorization: Bearer TOKEN.")
    if isinstance(error, Http404):
        return failure(404, "There is no such thing in this token's team.")
    if isinstance(error, HttpError):
        return failure(error.status_code, str(error))
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return failure(status, str(error))


for kind in (ValidationError, AuthenticationError, HttpError, Http404, *_STATUSES):
    api.add_exception_handler(kind, _handle)


def _by_token(view: Any) -> Any:
    """Open a route to tokens and never to sessions, and answer a wrong method in the shape of every other error."""

    @login_not_required
    @csrf_exempt
    def entrance(request: HttpRequest, **parts: Any) -> HttpResponse:
        response: HttpResponse = view(request, **parts)
        if response.status_code == 405:
            allowed = response["Allow"]
            response = failure(405, f"This route takes {allowed}.")
            response["Allow"] = allowed
        return response

    return entrance


patterns, app_name, namespace = api.urls
for pattern in patterns:
    pattern.callback = _by_token(pattern.callback)
unknown = re_path(
    "", _by_token(lambda request: failure(404, "There is no such route. See /api/v1/docs.")), name="unknown"
)
root = path("", unknown.callback, name="api-root")
urls = ([*(each for each in patterns if getattr(each, "name", "") != root.name), root, unknown], app_name, namespace)
