from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from benchmarks.models import CaseResult
from evolution.control import editing, reviews
from evolution.models import Draft, Generation, Patch, Run
from evolution.views.reviews import PATCHES, after_decision
from mstar_runtime.errors import Unavailable
from programs.models import Program
from teams import access
from teams.errors import Conflict, Refused
from teams.models import Role
from teams.pages import number, numbers


@dataclass(frozen=True)
class Desk:
    """What is being edited: a reflector's patch, or a new child of a program."""

    parent: Program
    run: Run | None
    patch: Patch | None = None


@require_http_methods(["GET", "POST"])
def edit_patch(request: HttpRequest, pk: int) -> HttpResponse:
    patch = access.find(request, PATCHES, Role.MEMBER, pk=pk)
    return _editor(request, Desk(patch.parent.program, patch.generation.run, patch))


@require_http_methods(["GET", "POST"])
def write_child(request: HttpRequest, pk: int) -> HttpResponse:
    program = access.find(request, Program.objects.filter(kind=""), Role.MEMBER, pk=pk)
    runs = Run.objects.filter(team=program.team, candidates__program=program).distinct()
    run = get_object_or_404(runs, pk=number(request.GET["run"])) if "run" in request.GET else None
    return _editor(request, Desk(program, run))


def _editor(request: HttpRequest, desk: Desk) -> HttpResponse:
    """Show the editor, or act on its form. The draft is saved before anything can fail."""
    user, status = access.person(request), 200
    if request.method == "POST":
        typed = (request.POST.get(name, "") for name in ("source", "title", "reason"))
        draft = editing.save_draft(user, desk.parent, desk.patch, *typed)
        if request.headers.get("HX-Request") and request.POST.get("action") == "rehearse" and desk.run:
            return render(request, "evolution/_rehearsal.html", _rehearsal(draft, desk.run))
        if request.headers.get("HX-Request"):
            return render(request, "evolution/_checks.html", _checks(desk, draft))
        try:
            return _submit(request, desk, draft)
        except (Refused, Unavailable) as error:
            messages.error(request, f"{error}\nYour draft is kept.")
            status = 409 if isinstance(error, Conflict) else 400
    else:
        start = (desk.patch and desk.patch.source) or desk.parent.source
        draft = Draft.objects.filter(user=user, program=desk.parent, patch=desk.patch).last() or Draft(source=start)
    context = {
        "desk": desk,
        "draft": draft,
        "tries": _tries(desk, draft),
        "tried_this": draft.trial and draft.trial.program.source.strip() == draft.source.strip(),
        "no_rehearsal": desk.run and editing.why_no_rehearsal(desk.run, desk.parent),
        **_checks(desk, draft, run_them="X-Live" not in request.headers),
    }
    return render(request, "evolution/editor.html", context, status=status)


def _submit(request: HttpRequest, desk: Desk, draft: Draft) -> HttpResponse:
    action, user = request.POST.get("action"), access.person(request)
    if action == "discard":
        draft.delete()
    elif action == "try" and desk.run:
        editing.try_draft(draft, desk.run, numbers(request.POST.getlist("case")))
    elif action == "approve" and desk.patch:
        return after_decision(
            request, reviews.decide(desk.patch, "approve", user, draft.reason, draft.source or "#", title=draft.title)
        )
    elif action == "child":
        title = draft.title or (reviews.edited_title(desk.patch) if desk.patch else "")
        made = editing.write_child(desk.parent, desk.run, draft.source, title, user)
        draft.delete()
        return redirect(made.run if isinstance(made, Generation) else made)
    return redirect(request.get_full_path())


def _checks(desk: Desk, draft: Draft, *, run_them: bool = True) -> dict[str, Any]:
    context: dict[str, Any] = {"source": draft.source, "parent": desk.parent}
    if not run_them or draft.source.strip() == desk.parent.source.strip():
        return context | {"report": None}
    try:
        return context | {"report": editing.constraints_for(desk.parent, desk.run, desk.patch).check(draft.source)}
    except Unavailable as error:
        return context | {"problem": str(error)}


def _rehearsal(draft: Draft, run: Run) -> dict[str, str]:
    try:
        return {"words": editing.rehearse_draft(draft, run)}
    except (Refused, Unavailable) as error:
        return {"problem": str(error)}


def _tries(desk: Desk, draft: Draft) -> list[tuple[CaseResult, CaseResult | None]]:
    """Return the cases that are worth trying, as the parent's result and the draft's."""
    candidate = desk.run and desk.run.candidates.filter(program=desk.parent).first()
    fresh = desk.patch.generation.rotating if desk.patch and not desk.patch.named_parent else None
    evaluations = filter(None, [fresh, candidate.evaluation if candidate else None])
    worst_first = CaseResult.objects.filter(case__sealed=False).select_related("case").order_by("score", "case")
    results = [result for each in evaluations for result in worst_first.defer("trace").filter(evaluation=each)[:8]]
    tried = {result.case_id: result for result in draft.trial.results.all()} if draft.trial else {}
    return [(result, tried.get(result.case_id)) for result in {result.case_id: result for result in results}.values()]


urlpatterns = [
    path("patches/<int:pk>/edit/", edit_patch, name="edit-patch"),
    path("programs/<int:pk>/child/", write_child, name="write-child"),
]
