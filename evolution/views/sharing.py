from pathlib import Path

from django.contrib.auth.decorators import login_not_required
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from evolution.library import sharing
from evolution.models import Run, Share
from evolution.views.public_report import public_report
from programs.models import Program
from teams import access
from teams.models import Role
from teams.pages import download


@require_http_methods(["GET", "POST"])
def share_program(request: HttpRequest, pk: int) -> HttpResponse:
    return _manage(request, access.find(request, Program.objects.all(), Role.MEMBER, pk=pk))


@require_http_methods(["GET", "POST"])
def share_run(request: HttpRequest, pk: int) -> HttpResponse:
    return _manage(request, access.find(request, Run.objects.all(), Role.MEMBER, pk=pk))


def _manage(request: HttpRequest, subject: Program | Run) -> HttpResponse:
    with_text = "with_text" in request.POST
    if "download" in request.POST:
        styles = Path(str(finders.find("mstar.css"))).read_text(encoding="utf-8")
        return download(
            render_to_string("evolution/report.html", public_report(subject, with_text) | {"styles": styles}),
            "mstar-report.html",
            "text/html; charset=utf-8",
        )
    if request.method == "POST":
        sharing.share(subject, access.person(request), with_text=with_text)
        return redirect(request.path)
    links = [
        (link, request.build_absolute_uri(link.get_absolute_url()))
        for link in subject.shares.select_related("by").order_by("pk")
    ]
    return render(
        request,
        "evolution/share.html",
        {"subject": subject, "links": links, "quoted": public_report(subject, False)["quoted"]},
    )


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    link = access.find(request, Share.objects.all(), Role.MEMBER, pk=pk)
    sharing.revoke(link, access.person(request))
    return redirect("share-run", link.run_id) if link.run_id else redirect("share-program", link.program_id)


@login_not_required
@require_GET
@never_cache
def shared(request: HttpRequest, token: str) -> HttpResponse:
    link = get_object_or_404(Share, token=token)
    subject = link.run or link.program
    assert subject is not None
    return HttpResponse(
        render_to_string("evolution/report.html", public_report(subject, link.with_text)),
        headers={"X-Robots-Tag": "noindex"},
    )


urlpatterns = [
    path("programs/<int:pk>/share/", share_program, name="share-program"),
    path("runs/<int:pk>/share/", share_run, name="share-run"),
    path("shares/<int:pk>/revoke/", revoke, name="revoke-share"),
    path("shared/<str:token>/", shared, name="shared"),
]
