"""Helps the views of every app with paging, refusals, downloads and secrets that are shown once."""

import csv
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme

from mstar_runtime.errors import Unavailable
from teams.errors import Refused

PAGE_SIZE = 50
SECOND_CLICK_SECONDS = 3


def page_of(request: HttpRequest, rows: Any, size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def number(text: str | None) -> int:
    """Read an id from a query or a form. Anything else gives 0, which no row has."""
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 18 else 0


def numbers(texts: Iterable[str]) -> list[int]:
    return [number(text) for text in texts]


def next_address(request: HttpRequest, fallback: str) -> str:
    wanted = request.POST.get("next") or request.GET.get("next", "")
    return wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else fallback


@contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """Add a refusal to the form's errors, so that it is shown again with all that was typed."""
    try:
        yield
    except (Refused, Unavailable) as error:
        form.add_error(None, str(error))


@contextmanager
def refusals_shown(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except (Refused, Unavailable) as error:
        show_refusal(request, str(error))


def show_refusal(request: HttpRequest, problem: str) -> None:
    """Show the problem on the next page. The form has not acted, so it may be sent again."""
    request.__dict__["refused"] = True
    messages.error(request, problem)


def download(content: bytes | str, name: str, kind: str) -> HttpResponse:
    return HttpResponse(content, kind, headers={"Content-Disposition": content_disposition_header(True, name) or ""})


def csv_download(rows: Iterable[Sequence[object]], name: str) -> HttpResponse:
    """Return the rows as a CSV file, with the byte-order mark that Excel needs to read UTF-8."""
    response = download("\ufeff", name, "text/csv; charset=utf-8")
    csv.writer(response, quoting=csv.QUOTE_ALL).writerows([_without_formula(cell) for cell in row] for row in rows)
    return response


def _without_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and (
        cell[:1] in ("\t", "\r", "\n") or cell.lstrip().startswith((*"=+-@", *"\uff1d\uff0b\uff0d\uff20"))
    )
    return f"'{cell}" if risky else cell


def show_once(request: HttpRequest, name: str, secret: object) -> None:
    request.session["shown_once"] = {"name": name, "secret": secret}


def shown_once(request: HttpRequest, name: str) -> object:
    """Return the secret kept under this name. It lasts a few more seconds, as a second click drops the first page."""
    kept = request.session.get("shown_once", {})
    if kept.get("name") != name or "X-Live" in request.headers:
        return None
    request.session["shown_once"] = {"since": time.time()} | kept
    return kept["secret"]


def forget_what_was_shown(request: HttpRequest) -> None:
    since = request.session.get("shown_once", {}).get("since")
    if since and time.time() - since > SECOND_CLICK_SECONDS and "X-Live" not in request.headers:
        del request.session["shown_once"]
