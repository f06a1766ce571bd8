from collections.abc import Callable
from dataclasses import replace

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from benchmarks.models import Case
from evolution import deletion, reviews, steering
from evolution.forms import SteeringForm
from evolution.models import Candidate, Run
from evolution.steering import Hand
from providers.connections import offered
from providers.forms import CapsForm
from teams import access
from teams.errors import Refused
from teams.models import Role
from teams.pages import next_address, number, refusals_on, refusals_shown


@require_http_methods(["GET", "POST"])
def settings(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, Run.objects.all(), Role.MEMBER, pk=pk)
    posted = request.POST.get("form")
    form = SteeringForm(request.POST if posted == "settings" else None, initial=vars(run.settings))
    caps = CapsForm(request.POST if posted == "caps" else None, initial=vars(run.account))
    if form.is_valid():
        with refusals_on(form):
            given = {
                name: value
                for name, value in form.cleaned_data.items()
                if value != "" or name in ("frozen", "guidance")
            }
            steering.adjust(run, _hand(request), **given)
            return redirect(run)
    if caps.is_valid():
        with refusals_on(caps):
            steering.set_caps(run, caps.caps(), _hand(request))
            return redirect(run)
    context = {
        "run": run,
        "form": form,
        "caps": caps,
        "pins": Case.objects.filter(pk__in=run.pinned),
        "models": offered(run.team),
    }
    return render(request, "evolution/steer.html", context)


@require_POST
def act(request: HttpRequest, pk: int, action: str) -> HttpResponse:
    run, hand, given = access.find(request, Run.objects.all(), Role.MEMBER, pk=pk), _hand(request), request.POST

    def candidate() -> Candidate:
        return get_object_or_404(run.candidates, pk=number(given.get("candidate")))

    def case() -> Case:
        return get_object_or_404(run.bench.dataset.open_cases, pk=number(given.get("case")))

    def recast() -> None:
        model = get_object_or_404(offered(run.team), pk=number(given.get("model")))
        steering.recast(run, replace(run.cast, reflector=model), hand)

    actions: dict[str, Callable[[], None]] = {
        "pause": lambda: steering.pause(run, hand),
        "resume": lambda: steering.resume(run, hand),
        "stop": lambda: steering.stop(run, hand),
        "finish": lambda: steering.finish_now(run, hand),
        "extend": lambda: steering.add_generations(run, number(given.get("count")), hand),
        "rename": lambda: steering.rename(run, given.get("name", ""), hand),
        "archive": lambda: steering.archive(run, True, hand),
        "unarchive": lambda: steering.archive(run, False, hand),
        "pin": lambda: steering.pin(run, case(), True, hand),
        "unpin": lambda: steering.pin(run, case(), False, hand),
        "breed": lambda: steering.choose_parent(candidate(), hand),
        "retire": lambda: steering.retire(candidate(), True, hand),
        "restore": lambda: steering.retire(candidate(), False, hand),
        "score": lambda: steering.score_the_rest(candidate(), hand),
        "reflector": recast,
    }
    if action not in actions:
        raise Http404
    with refusals_shown(request):
        actions[action]()
    return redirect(next_address(request, run.get_absolute_url()))


@require_POST
def propose(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, Run.objects.all(), Role.MEMBER, pk=pk)
    patch = reviews.propose(run, request.POST.get("patch", ""), request.POST.get("title", ""), access.person(request))
    if patch.error:
        raise Refused(patch.error)
    return redirect(run)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    deletion.delete_run(access.find(request, Run.objects.all(), Role.MEMBER, pk=pk), access.person(request))
    messages.success(request, f"Run {pk} is deleted. Its forks and published programs remain.")
    return redirect("home")


def _hand(request: HttpRequest) -> Hand:
    return Hand(access.person(request), request.POST.get("reason", "").strip()[:2_000])


urlpatterns = [
    path("runs/<int:pk>/steer/", settings, name="steer"),
    path("runs/<int:pk>/steer/<slug:action>/", act, name="act"),
    path("runs/<int:pk>/propose/", propose, name="propose"),
    path("runs/<int:pk>/delete/", delete, name="delete-run"),
]
