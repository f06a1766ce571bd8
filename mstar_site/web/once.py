"""A form acts once, and so does an API request that has an Idempotency-Key. A repeat gets the first one's answer.

A form is known by the key of the page that showed it, its address and its fields. A refused one may be sent again.
"""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from mstar_site.models import Submission
from mstar_site.web.middleware import api_failure, refusal
from mstar_site.web.reloads import Application, Receive, Send
from mstar_site.web.renderer import Message
from teams import tokens
from teams.pages import forget_what_was_shown

FIELD, HEADER = "form_key", "Idempotency-Key"
KEPT = timedelta(days=7)
DOUBLE_CLICK = timedelta(seconds=10)
WAIT_SECONDS = 60
UNSETTLED = "This was sent before, and is still under way or was cut off. See what it did before you send it anew."


class ActOnce:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        session = request.session.session_key
        if session:
            forget_what_was_shown(request)
        response = self.get_response(request)
        if taken := request.__dict__.get("submission"):
            _record_answer(Submission.objects.filter(pk=taken), request, response, session)
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        if request.method in ("GET", "HEAD", "OPTIONS") or not (key := _key_of(request)):
            return None
        content = _content_of(request)
        asked = timezone.now()
        deadline = time.monotonic() + WAIT_SECONDS
        key = _hash(key) if _is_api(request) else _hash(key, content)
        Submission.objects.filter(created_at__lt=asked - KEPT).delete()
        while True:
            first, taken = Submission.objects.get_or_create(key=key, defaults={"content": content})
            if taken:
                request.__dict__["submission"] = first.pk
                return None
            if first.content != content:
                return api_failure(422, f"This {HEADER} was used for another request.")
            if first.status:
                return _repeat_answer(first, request, quietly=asked - first.created_at < DOUBLE_CLICK)
            if time.monotonic() > deadline:
                return api_failure(409, UNSETTLED) if _is_api(request) else refusal(request, UNSETTLED, 409)
            time.sleep(0.1)


def ignoring_disconnects(pages: Application) -> Application:
    """Finish a request though a second click hangs up on it. Django would abandon it, with its outcome unrecorded."""

    async def application(scope: Message, receive: Receive, send: Send) -> None:
        whole = False

        async def until_whole() -> Message:
            nonlocal whole
            if whole:
                await asyncio.Future()
            message = await receive()
            whole = message["type"] == "http.request" and not message.get("more_body")
            return message

        await pages(scope, receive if scope["method"] == "GET" else until_whole, send)

    return application


def _is_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def _key_of(request: HttpRequest) -> str:
    """Return the key that identifies a submission, if any. htmx requests get none, as they only fill in a page."""
    if not _is_api(request):
        return "" if "HX-Request" in request.headers else request.POST.get(FIELD, "")
    key, secret = request.headers.get(HEADER), request.headers.get("Authorization", "").partition(" ")[2]
    return f"{secret} {key}" if key and tokens.bearer(secret) else ""


def _content_of(request: HttpRequest) -> str:
    fields = sorted(pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken")
    files = []
    for name, sent in request.FILES.lists():
        for file in sent:
            files.append((name, file.name, hashlib.file_digest(file, "sha256").hexdigest()))
            file.seek(0)
    body = b"" if request.content_type == "multipart/form-data" or fields or not _is_api(request) else request.body
    return _hash(request.method, request.get_full_path(), fields, files, body)


def _hash(*parts: object) -> str:
    return salted_hmac(__name__, ascii(parts), algorithm="sha256").hexdigest()


def _record_answer(row: Any, request: HttpRequest, response: HttpResponse, session: str | None) -> None:
    if "auth" in request.__dict__ and response.status_code < 300:
        body = response.content
        if secret := request.__dict__.get("shown_once"):  # the key of a token, which is never stored
            body = json.dumps(json.loads(body) | {secret: None}).encode()
        row.update(status=response.status_code, body=body, team_id=request.__dict__["auth"].team_id)
    elif response.status_code in (302, 303) and not request.__dict__.get("refused"):
        if request.session.modified and not request.session.is_empty():
            request.session.save()  # a repeat that waits will send the browser on, to a page that reads it
        begun = request.session.session_key if request.session.session_key != session else None
        row.update(status=response.status_code, location=response["Location"], session=begun or "")
    else:
        row.delete()


def _repeat_answer(first: Submission, request: HttpRequest, *, quietly: bool) -> HttpResponse:
    """Give the first answer again, with any new session, since a double click drops the first answer's cookie."""
    if _is_api(request):
        if first.body is None:
            return api_failure(409, "This was done before. Its answer went when a dataset was deleted.")
        return HttpResponse(
            bytes(first.body), "application/json", first.status, headers={"Idempotent-Replayed": "true"}
        )
    if not quietly:
        messages.warning(request, "That form was sent before, so nothing was done. Reload its page to send it anew.")
    elif first.session and SessionStore().exists(first.session):
        request.session = SessionStore(first.session)
        request.session.modified = True
    return HttpResponseRedirect(first.location, status=first.status)
