from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from benchmarks.models import CaseResult
from evolution.control import comments, editing, reviews
from evolution.models import Comment, Patch
from evolution.search import estimates
from evolution.search.cases import Cases
from evolution.views import shifts
from mstar_runtime.errors import Unavailable
from mstar_runtime.sandbox import may_run
from mstar_runtime.text import counted
from teams import access
from teams.errors import Conflict, Refused
from teams.models import Role
from teams.pages import next_address, page_of, refusals_shown

PATCHES = Patch.objects.select_related(
    "generation__run__account", "generation__run__bench", "generation__parent__program", "decided_by"
)


@require_GET
def inbox(request: HttpRequest) -> HttpResponse:
    waiting = reviews.waiting(access.current_team(request)).select_related("generation__run")
    return render(request, "evolution/inbox.html", {"page": page_of(request, waiting)})


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    patch = access.find(request, PATCHES, access.role_for(request), pk=pk)
    status, reason = 200, request.POST.get("reason", "")
    draft = editing.draft_of(patch, access.person(request)) if patch.status == Patch.Status.WAITING else None
    if request.method == "POST":
        try:
            decision = request.POST.get("decision", "")
            if draft and decision == "approve":
                raise Conflict("You have a saved draft of this patch. Choose between it and the original.")
            decision = "approve" if decision == "original" else decision
            return after_decision(request, reviews.decide(patch, decision, access.person(request), reason))
        except (Refused, Unavailable) as error:
            messages.error(request, str(error))
            patch, status = PATCHES.get(pk=pk), 409 if isinstance(error, Conflict) else 400
    generation = patch.generation
    run, parent, rotating = generation.run, patch.parent, None if patch.named_parent else generation.rotating
    failed = CaseResult.objects.exclude(cause="").select_related("case").defer("trace").order_by("score", "case")
    failures = [
        result for each in filter(None, [rotating, parent.evaluation]) for result in failed.filter(evaluation=each)[:6]
    ][:6]
    load = estimates.Load(run.bench, Cases.from_json(run.cases).static)
    context = {
        "patch": patch,
        "run": run,
        "parent": parent,
        "overridden": (patch.sent_back or patch.called_off) and _scored_anyway(patch),
        "needs_approval": patch.status == Patch.Status.WAITING and not may_run(patch.source),
        "reason": reason,
        "draft": draft,
        "failures": failures,
        "causes": shifts.causes_of(parent.evaluation) if parent.evaluation else [],
        "price": load.program(patch.final_source, patch.stages) if patch.status == Patch.Status.WAITING else None,
        "steps": patch.steps.order_by("pk"),
        "attempts": generation.patches.exclude(pk=pk).order_by("pk"),
        "comments": patch.comments.select_related("author").order_by("pk"),
        "following": reviews.waiting(run.team).filter(pk__gt=pk).first(),
    }
    return render(request, "evolution/patch.html", context, status=status)


def _scored_anyway(patch: Patch) -> Patch | None:
    generation = editing.written_as(patch.generation.run, patch.final_source)
    return generation.patches.first() if generation else None


def after_decision(request: HttpRequest, patch: Patch) -> HttpResponse:
    """Go to the patch's run. Opening another patch would let a second key press decide it unread."""
    others = reviews.waiting(patch.team).count()
    more = f" {counted(others, 'more patch waits', 'more patches wait')} in the inbox." if others else ""
    messages.success(request, f"“{patch}” is {patch.get_status_display()}.{more}")
    return redirect(patch.generation.run)


@require_POST
def score_anyway(request: HttpRequest, pk: int) -> HttpResponse:
    patch = access.find(request, PATCHES, Role.MEMBER, pk=pk)
    with refusals_shown(request):
        editing.score_anyway(patch, access.person(request))
        return redirect(patch.generation.run)
    return redirect(patch)


@require_POST
def comment(request: HttpRequest, pk: int) -> HttpResponse:
    patch = access.find(request, PATCHES, Role.MEMBER, pk=pk)
    comments.add(patch, request.POST.get("text", ""), access.person(request))
    return redirect(patch)


@require_POST
def delete_comment(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, Comment.objects.all(), pk=pk)
    access.require(request, row.team_id, Role.VIEWER if row.author == request.user else Role.ADMIN)
    comments.delete(row, access.person(request))
    return redirect(next_address(request, "/"))


urlpatterns = [
    path("comments/<int:pk>/delete/", delete_comment, name="delete-comment"),
    path("inbox/", inbox, name="inbox"),
    path("patches/<int:pk>/", detail, name="patch"),
    path("patches/<int:pk>/score/", score_anyway, name="score-anyway"),
    path("patches/<int:pk>/comments/", comment, name="comment-on-patch"),
]
