from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from baselines import references
from benchmarks.models import Evaluation
from evolution.control import forks, runs
from evolution.library import inheriting, published
from evolution.models import Run
from evolution.settings import PRESETS
from evolution.views.forms import ROLES, RunForm, team_and_programs
from programs.models import Program, Version
from teams import access
from teams.errors import Refused
from teams.models import Role
from teams.pages import number, refusals_on


@require_http_methods(["GET", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    team, seeds = team_and_programs(request, "seed")
    initial: dict[str, Any] = {
        name: request.GET[name] for name in ("dataset", "agent", "judge", "embedder", "answerer") if name in request.GET
    }
    initial["sources"] = request.GET.getlist("source")
    if named := request.GET.get("baseline"):
        initial["baseline"] = references.find_offered(team, named)
    if "prompt_of" in request.GET:
        scored = get_object_or_404(Evaluation, team=team, pk=number(request.GET["prompt_of"]))
        initial["system_prompt"] = scored.bench.system_prompt
    version = published.version_meant(initial["baseline"], named) if named and initial["baseline"] in seeds else None
    if inherited := version or inheriting.version_among((seed, "") for seed in seeds):
        initial = _as_published(inherited) | initial
    form = RunForm(team, request.POST or None, initial, seeds)
    if request.headers.get("HX-Request"):
        return _estimate(request, form, [])
    if form.is_valid():
        with refusals_on(form):
            return redirect(runs.start(form.plan(), access.person(request)))
    return render(request, "evolution/new_run.html", {"form": form, "seeds": seeds, "again": version})


@require_http_methods(["GET", "POST"])
def fork(request: HttpRequest, pk: int) -> HttpResponse:
    source = access.find(request, Run.objects.all(), Role.MEMBER, pk=pk)
    as_of = None if "program" in request.GET else number(request.GET.get("generation", str(source.last_generation)))
    if as_of is None:
        chosen = [get_object_or_404(source.candidates, pk=number(request.GET["program"]))]
    else:
        chosen = forks.pool_as_of(source, as_of)
    form = RunForm(source.team, request.POST or None, _settings_of(source))
    del form.fields["seeds"]
    if request.headers.get("HX-Request"):
        return _estimate(request, form, [candidate.program for candidate in chosen[-1:]])
    if form.is_valid():
        with refusals_on(form):
            return redirect(forks.fork(source, chosen, form.plan(), access.person(request), as_of))
    return render(request, "evolution/new_run.html", {"form": form, "source": source, "chosen": chosen, "as_of": as_of})


def _as_published(version: Version) -> dict[str, Any]:
    """Return the form's values for the prompt and the models that a version was published with."""
    roles, run = inheriting.roles_of(version), inheriting.run_of(version)
    values: dict[str, Any] = {
        role: value if role == "system_prompt" else str(value.pk) for role, value in roles.items()
    }
    return values | ({"reflector": _reflector_of(run)} if run else {})


def _reflector_of(run: Run) -> str | int | None:
    return "external" if run.reflector == Run.Reflector.EXTERNAL else run.reflector_model_id


def _settings_of(run: Run) -> dict[str, Any]:
    bench, preset = run.test_bench, vars(PRESETS[run.settings.preset])
    own = {name: value for name, value in vars(run.settings).items() if value != preset[name] or name == "preset"}
    return own | {
        "name": f"Fork of {run.name}"[:200],
        "dataset": f"{bench.dataset.name}@{bench.dataset.version}",
        "reflector": _reflector_of(run),
        "baseline": run.against,
        "max_cost": run.account.max_cost,
        "max_calls": run.account.max_calls,
        **{role: getattr(bench, f"{role}_id") for role in ("agent", "judge", "embedder", "answerer")},
        "system_prompt": bench.system_prompt,
        "sources": [str(pk) for pk in bench.source_ids],
    }


def _estimate(request: HttpRequest, form: RunForm, seeds: list[Program]) -> HttpResponse:
    context: dict[str, Any] = {}
    try:
        if form.is_valid():
            plan = replace(form.plan(), seeds=seeds) if seeds else form.plan()
            plan.check()
            context = {"estimate": plan.estimate(), "plan": plan, "warnings": plan.warnings()}
            context |= {"cases": plan.drawn_cases, "seeds": [] if seeds else plan.usable_seeds()}
        else:
            errors = (form.errors[name][0] for name in (*ROLES, "system_prompt") if name in form.errors)
            context = {"problem": next(errors, "")}
    except Refused as error:
        context = {"problem": str(error)}
    return render(request, "parts/estimate.html", context)


urlpatterns = [path("runs/new/", new, name="new-run"), path("runs/<int:pk>/fork/", fork, name="fork")]
