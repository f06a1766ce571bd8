from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from evolution.control import reviews
from mstar_runtime.sandbox import may_run
from mstar_runtime.sandbox.trust import sha256_of
from programs import approvals
from programs.models import Program
from teams import access
from teams.pages import page_of, refusals_shown


@require_http_methods(["GET", "POST"])
def index(request: HttpRequest) -> HttpResponse:
    team = access.current_team(request, access.role_for(request))
    if request.method == "POST":
        with refusals_shown(request):
            sha256 = request.POST.get("withdraw", "")
            approvals.withdraw(sha256 if sha256.isalnum() else "", access.person(request))
            messages.success(request, "The approval is withdrawn.")
        return redirect("approvals")
    context = {
        "patches": [patch for patch in reviews.waiting(team) if not may_run(patch.source)],
        "page": page_of(request, approvals.lacking_in(team)),
        "given": approvals.given_in(team),
    }
    return render(request, "evolution/approvals.html", context)


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    program = access.find(request, Program.objects.filter(kind=""), access.role_for(request), pk=pk)
    if request.method == "POST":
        with refusals_shown(request):
            if error := approvals.approve_and_try(program, access.person(request)).error:
                messages.error(request, f"{program} is approved, but fails its trial run: {error}")
            else:
                messages.success(request, f"{program} is approved, and passes its trial run.")
                return redirect(program)
        return redirect("approval", pk)
    context = {
        "program": program,
        "sha256": sha256_of(program.source),
        "own": approvals.is_own(program.source),
        "approval": approvals.approval_of(program.source),
    }
    return render(request, "evolution/approval.html", context)


urlpatterns = [
    path("approvals/", index, name="approvals"),
    path("programs/<int:pk>/approval/", detail, name="approval"),
]
