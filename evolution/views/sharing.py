from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.staticfiles import finders
from django.core import signing
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from evolution.library import sharing
from evolution.models import Run, Share
from evolution.views import public_report
from evolution.views.public_report import Choices
from evolution.views.traffic import TrafficForm
from programs.models import Program
from teams import access
from teams.models import Role
from teams.pages import download, next_address, page_of


class ChoicesForm(TrafficForm):
    with_text = forms.BooleanField(required=False)
    with_source = forms.BooleanField(required=False)

    @property
    def choices(self) -> Choices:
        self.is_valid()
        return Choices(self.cleaned_data["with_text"], self.cleaned_data["with_source"], self.traffic)


@require_http_methods(["GET", "POST"])
def share_program(request: HttpRequest, pk: int) -> HttpResponse:
    return _manage(request, access.find(request, Program.objects.filter(kind=""), Role.MEMBER, pk=pk))


@require_http_methods(["GET", "POST"])
def share_run(request: HttpRequest, pk: int) -> HttpResponse:
    return _manage(request, access.find(request, Run.objects.all(), Role.MEMBER, pk=pk))


def _manage(request: HttpRequest, subject: Program | Run) -> HttpResponse:
    if request.method == "GET":
        return _preview(request, subject)
    form = ChoicesForm.of(request.POST)
    choices = form.choices
    again = f"{request.path}?{urlencode({name: form.data[name] for name in form.fields if name in form.data})}"
    if "preview" in request.POST or form.errors:
        return redirect(again)
    if (page := _previewed_page(request, subject, choices)) is None:
        messages.warning(request, "Nothing is shared yet. Your choices change the page, so read it again below.")
        return redirect(again)
    if "download" in request.POST:
        styles = Path(str(finders.find("mstar.css"))).read_text(encoding="utf-8")
        whole = render_to_string("evolution/report.html", {"page": page, "styles": styles})
        return download(whole, "mstar-report.html", "text/html; charset=utf-8")
    by = access.person(request)
    sharing.share(subject, by, page, with_text=choices.with_text, with_source=choices.with_source)
    messages.success(request, "The link is made. It will always show the page that you saw.")
    return redirect(again)


def _preview(request: HttpRequest, subject: Program | Run) -> HttpResponse:
    """Show the report before it is shared. The form carries it, signed, so a run that moves on changes nothing."""
    form = ChoicesForm.of(request.GET)
    report = public_report.report(subject, form.choices)
    page = public_report.html(report)
    context = {
        "subject": subject,
        "form": form,
        "priced": "costs" in report,
        "report": page,
        "seen": _signer(request, form.choices).sign_object(page, compress=True),
        "quoted": public_report.quotes_in(report),
        "links": _listed(sharing.live_links() & subject.shares.all()),
    }
    return render(request, "evolution/share.html", context)


def _previewed_page(request: HttpRequest, subject: Program | Run, choices: Choices) -> str | None:
    """Return the page that was previewed with these choices. A script that asks for figures alone needs none."""
    if "seen" not in request.POST and choices == Choices():
        return public_report.html(public_report.report(subject, choices))
    try:
        return str(_signer(request, choices).unsign_object(request.POST.get("seen", "")))
    except signing.BadSignature:
        return None


def _signer(request: HttpRequest, choices: Choices) -> signing.Signer:
    return signing.Signer(salt=f"preview {request.path} {asdict(choices)}")


def _listed(links: QuerySet[Share]) -> QuerySet[Share]:
    return links.select_related("by").prefetch_related("run", "program").defer("page").order_by("-pk")


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    links = sharing.live_links().filter(team=access.current_team(request, Role.MEMBER))
    return render(request, "evolution/shares.html", {"page": page_of(request, _listed(links))})


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    link = access.find(request, Share.objects.all(), Role.MEMBER, pk=pk)
    sharing.revoke(link, access.person(request))
    messages.success(request, "The link is revoked.")
    home = reverse("share-run" if link.run_id else "share-program", args=[link.run_id or link.program_id])
    return redirect(next_address(request, home))


@login_not_required
@require_GET
@never_cache
def shared(request: HttpRequest, token: str) -> HttpResponse:
    page = get_object_or_404(sharing.live_links(), token=token).page
    return HttpResponse(render_to_string("evolution/report.html", {"page": page}), headers={"X-Robots-Tag": "noindex"})


urlpatterns = [
    path("programs/<int:pk>/share/", share_program, name="share-program"),
    path("runs/<int:pk>/share/", share_run, name="share-run"),
    path("shares/", index, name="shares"),
    path("shares/<int:pk>/revoke/", revoke, name="revoke-share"),
    path("shared/<str:token>/", shared, name="shared"),
]
