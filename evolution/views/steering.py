from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods, require_POST

from benchmarks.models import Case
from evolution.control import deletion, retrying, reviews, steering
from evolution.control.steering import Actor
from evolution.models import Candidate, Run
from evolution.views.forms import ChangeSteeringForm
from mstar_runtime.text import clean_lines
from providers.connections import offered
from providers.models import ModelChoice
from providers.views.forms import ChangeCapsForm
from teams import access
from teams.errors import Conflict, Refused
from teams.models import Role
from teams.pages import next_address, number, refusals_on, refusals_shown
from workers.models import Lane


@require_http_methods(["GET", "POST"])
def settings(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, Run.objects.all(), Role.MEMBER, pk=pk)
    posted = request.POST.get("form")
    form = ChangeSteeringForm(request.POST if posted == "settings" else None, initial=_live_settings(run))
    caps = ChangeCapsForm(request.POST if posted == "caps" else None, initial=vars(run.account))
    if not form.is_bound and (advice := request.GET.get("guidance")):
        form.suggest("guidance", f"{form.initial['guidance']}\n{advice}".strip())
    if form.is_valid():
        with refusals_on(form), steering.steering(run, _actor(request)):
            wanted = form.merged(_live_settings(run)).items()
            given = {name: value for name, value in wanted if value != "" or name in ("frozen", "guidance")}
            steering.adjust(run, _actor(request), **given)
            messages.success(request, "The settings are saved.")
            return redirect(run)
    if caps.is_valid():
        with refusals_on(caps), steering.steering(run, _actor(request)):
            run.account.refresh_from_db()
            steering.set_caps(run, caps.merged_caps(vars(run.account)), _actor(request))
            messages.success(request, "The cap is saved.")
            return redirect(run)
    context = {
        "run": run,
        "form": form,
        "caps": caps,
        "pins": Case.objects.filter(pk__in=run.pinned),
        "models": _reflectors(run),
        "unfinished": steering.unfinished_work(run),
    }
    return render(request, "evolution/steer.html", context)


@require_POST
def act(request: HttpRequest, pk: int, action: str) -> HttpResponse:
    run, actor, given = access.find(request, Run.objects.all(), Role.MEMBER, pk=pk), _actor(request), request.POST

    def candidate(field: str = "candidate") -> Candidate:
        return get_object_or_404(run.candidates, pk=number(given.get(field)))

    def case() -> Case:
        return get_object_or_404(run.bench.dataset.open_cases, pk=number(given.get("case")))

    def recast() -> None:
        model = get_object_or_404(_reflectors(run), pk=number(given.get("model")))
        steering.recast(run, replace(run.cast, reflector=model), actor)

    actions: dict[str, Callable[[], None]] = {
        "pause": lambda: steering.pause(run, actor),
        "resume": lambda: steering.resume(run, actor),
        "stop": lambda: steering.stop(run, actor),
        "finish": lambda: steering.finish_now(run, actor),
        "extend": lambda: steering.add_generations(run, number(given.get("count")), actor),
        "shorten": lambda: steering.remove_generations(run, number(given.get("count")), actor),
        "retry": lambda: retrying.retry_run(run, actor.by),
        "rename": lambda: steering.rename(run, given.get("name", ""), actor),
        "archive": lambda: steering.archive(run, True, actor),
        "unarchive": lambda: steering.archive(run, False, actor),
        "pin": lambda: steering.pin(run, case(), True, actor),
        "unpin": lambda: steering.pin(run, case(), False, actor),
        "breed": lambda: steering.choose_parent(candidate(), actor),
        "merge": lambda: steering.merge(candidate("into"), candidate(), actor),
        "retire": lambda: steering.retire(candidate(), True, actor),
        "restore": lambda: steering.retire(candidate(), False, actor),
        "score": lambda: steering.score_the_rest(candidate(), actor),
        "reflector": recast,
    }
    if action not in actions:
        raise Http404
    with refusals_shown(request), transaction.atomic():
        Lane.lock(run.account.lane_id)
        run.refresh_from_db()
        if run.ended and given.get("status", run.status) != run.status:
            raise Conflict(f"{run} has {run.status} since your page was loaded, so nothing was done.")
        lost = steering.unfinished_work(run) if action in ("stop", "finish") else []
        actions[action]()
        if lost:
            messages.warning(request, f"This called off {' and '.join(lost)}. You can ask for that again.")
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
    run = access.find(request, Run.objects.all(), Role.MEMBER, pk=pk)
    deletion.delete_run(run, access.person(request))
    messages.success(request, f"Run {pk} is deleted. Its forks and published programs remain.")
    return redirect(reverse("home", query={"team": run.team_id}))


def _reflectors(run: Run) -> QuerySet[ModelChoice]:
    return offered(run.team).exclude(options__has_key="embedding")


def _live_settings(run: Run) -> dict[str, Any]:
    return vars(run.settings) | {"guidance": clean_lines(run.settings.guidance)}


def _actor(request: HttpRequest) -> Actor:
    return Actor(access.person(request), request.POST.get("reason", "").strip()[:2_000])


urlpatterns = [
    path("runs/<int:pk>/steer/", settings, name="steer"),
    path("runs/<int:pk>/steer/<slug:action>/", act, name="act"),
    path("runs/<int:pk>/propose/", propose, name="propose"),
    path("runs/<int:pk>/delete/", delete, name="delete-run"),
]
