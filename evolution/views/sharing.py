from pathlib import Path
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from evolution import sharing, shipping
from evolution.models import Patch, Run, Share
from evolution.views import charts
from evolution.views.lineage import Lineage
from evolution.views.runs import headline, verdict_details
from programs.facts import facts_of
from programs.models import Program
from programs.publishing import lineage
from teams import access
from teams.errors import Refused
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
            render_to_string("evolution/report.html", _report(subject, with_text) | {"styles": styles}),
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
        {"subject": subject, "links": links, "quoted": _report(subject, False)["quoted"]},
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
        render_to_string("evolution/report.html", _report(subject, link.with_text)), headers={"X-Robots-Tag": "noindex"}
    )


def _report(subject: Program | Run, with_text: bool) -> dict[str, Any]:
    """Diagnoses, categories and examples may hold the data's words, so they need the sharer's say.

    Sealed cases never show.
    """
    context: dict[str, Any] = {}
    if isinstance(subject, Run):
        if subject.leader is None:
            raise Refused(f"{subject} has nothing to report until its seeds are scored.")
        context = (
            headline(subject)
            | verdict_details(subject)
            | {"chart": charts.chart([Lineage(subject).series(links=False)], "generation")}
        )
        evaluation = subject.leader.evaluation
        context["examples"] = (
            evaluation.results.filter(case__sealed=False).select_related("case").order_by("case")[:12]
            if with_text and evaluation
            else []
        )
    program = subject if isinstance(subject, Program) else subject.leader.program  # type: ignore[union-attr]
    members = lineage(program)
    quoted = sharing.quotes(
        {"source": program.source, **{str(p.pk): p.title for p in members}}, sharing.datasets_behind(members)
    )
    patches = Patch.objects.filter(generation__child__program__in=members, status=Patch.Status.APPROVED)
    diagnoses = dict(patches.values_list("generation__child__program", "diagnosis")) if with_text else {}
    steps = [
        (
            p,
            p.title if with_text or not quoted[str(p.pk)] else "(title withheld: it quotes the data)",
            diagnoses.get(p.pk, ""),
        )
        for p in members
    ]
    about = {
        "program": program,
        "facts": facts_of(program.source),
        "scores": shipping.scores_of(program),
        "steps": steps,
    }
    return context | about | {"with_text": with_text, "quoted": quoted["source"]}


urlpatterns = [
    path("programs/<int:pk>/share/", share_program, name="share-program"),
    path("runs/<int:pk>/share/", share_run, name="share-run"),
    path("shares/<int:pk>/revoke/", revoke, name="revoke-share"),
    path("shared/<str:token>/", shared, name="shared"),
]
