"""The blind sample of an evaluation's answers, and the overruling of one score."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from benchmarks.evaluation import marking
from evolution.views.cases import EVALUATIONS, find_result
from teams import access
from teams.errors import Conflict, Refused
from teams.models import Role
from teams.pages import refusals_shown

CHOICES = {"right": True, "wrong": False}
FIELD = "answer-"  # followed by the answer's key


@require_http_methods(["GET", "POST"])
def marks(request: HttpRequest, pk: int) -> HttpResponse:
    role = Role.MEMBER if request.method == "POST" else Role.VIEWER
    evaluation = access.find(request, EVALUATIONS, role, pk=pk)
    if not evaluation.shows_cases:
        raise Http404
    if request.method == "POST":
        with refusals_shown(request):
            marking.mark(evaluation, _choices(request), access.person(request))
        return redirect("marks", pk)
    context = {
        "evaluation": evaluation,
        "agreement": marking.agreement(evaluation.bench),
        "sample": marking.sample(evaluation).items(),
    }
    return render(request, "evolution/marks.html", context)


@require_POST
def overrule(request: HttpRequest, pk: int) -> HttpResponse:
    result = find_result(request, pk, Role.MEMBER)
    with refusals_shown(request):
        if not (choices := _choices(request)):
            raise Refused("Choose whether the answer is right or wrong.")
        if (right := choices.get(marking.key_of(result))) is None:
            raise Conflict("The answer has changed since the page was shown. Read it again.")
        dataset = marking.overrule(result, right=right, by=access.person(request))
        messages.success(request, f"This is now {dataset}. Earlier runs keep the version that they began with.")
    return redirect(result)


def _choices(request: HttpRequest) -> dict[str, bool]:
    """Return whether each answer that the form marked is right, by the answer's key."""
    names = (name for name in request.POST if name.startswith(FIELD) and request.POST[name] in CHOICES)
    return {name.removeprefix(FIELD): CHOICES[request.POST[name]] for name in names}


urlpatterns = [
    path("evaluations/<int:pk>/marks/", marks, name="marks"),
    path("results/<int:pk>/overrule/", overrule, name="overrule"),
]
