"""The API's routes that estimate, start, steer, fork and delete runs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from django.db import transaction
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from pydantic import Field, create_model

from benchmarks.data import datasets
from evolution.control import deletion, forks, reviews, runs, steering
from evolution.library import inheriting
from evolution.models import Candidate, Event, Run
from evolution.reporting import reports
from evolution.settings import LIVE, OPTIONS, TYPES, Settings
from mstar_site.api.access import Body, Id, Json, Models, Text, caller, memory_named, own
from mstar_site.api.paging import Page, Paging
from programs import catalogue
from providers.billing.caps import Caps
from providers.choices import Cast
from providers.connections import offered
from teams.errors import Refused

router = Router()
ACTIONS = {"pause": steering.pause, "resume": steering.resume, "stop": steering.stop, "finish": steering.finish_now}


def _model_of(title: str, names: Iterable[str]) -> Any:
    """Build a request body with these settings. One that is left out, or null, stays as it is."""
    fields: dict[str, Any] = {}
    for name in names:
        option = OPTIONS[name]
        kind: Any = Literal[tuple(option.choices)] if option.choices else {str: Text}.get(TYPES[name], TYPES[name])
        fields[name] = (kind | None, Field(None, title=option.label, description=option.help or None))
    return create_model(title, __base__=Body, **fields)


LiveSettings, _AllSettings = _model_of("LiveSettings", LIVE), _model_of("AllSettings", OPTIONS)


class RunSettings(_AllSettings, Models):  # type: ignore[misc, valid-type]
    name: Text = ""
    reflector: Text | None = None  # a model, "external" or "rules"

    def changes(self) -> Json:
        return self.model_dump(include=set(OPTIONS))

    def full_cast(self, request: HttpRequest) -> Cast:
        return self.cast(request, None if self.reflector in ("external", "rules") else self.reflector)


class NewRun(RunSettings):
    dataset: Text
    preset: Literal["quick", "default", "paper"] = "default"
    seeds: list[Text] = []
    baseline: Text | None = None  # a program or an outside memory; None is the best seed


class Fork(RunSettings):
    """What is left out stays as in the source. With no program, the pool as of `generation` is forked."""

    program: Text | None = None
    generation: Id | None = None
    dataset: Text | None = None


class Change(LiveSettings):  # type: ignore[misc, valid-type]
    name: Text | None = None
    archived: bool | None = None
    max_cost: float | None = None
    max_calls: int | None = None
    reason: Text = ""


class Action(Body):
    action: Literal["pause", "resume", "stop", "finish", "extend", "shorten", "merge"]
    generations: int = 1  # for extend and shorten
    programs: list[Text] = []  # for merge: the parent, and the program to merge into it
    reason: Text = ""


@router.get("/models")
def list_models(request: HttpRequest, paging: Query[Paging]) -> Page:
    models = offered(caller(request).team)
    return paging.of(models, lambda model: {"id": model.pk, "name": model.name, "label": model.label})


@router.get("/runs")
def list_runs(request: HttpRequest, paging: Query[Paging]) -> Page:
    rows = Run.objects.filter(team=caller(request).team).select_related("bench__dataset").order_by("-pk")
    return paging.of(
        rows,
        lambda run: {
            "run": run.pk,
            "name": run.name,
            "status": run.status,
            "dataset": str(run.bench.dataset),
            "source": run.source_id,
        },
    )


@router.post("/runs", response={201: Json})
def start_run(request: HttpRequest, given: NewRun) -> Status[Json]:
    return Status(201, reports.run_report(runs.start(_plan(request, given), caller(request).user)))


@router.post("/estimates")
def estimate_run(request: HttpRequest, given: NewRun) -> Json:
    """Each cost is a range, or null where a price is unknown. `smallest_gain` is null where none can be proved."""
    plan = _plan(request, given)
    return {**plan.estimate().to_json(), "smallest_gain": plan.smallest_gain(), "warnings": plan.warnings()}


@router.get("/runs/{pk}")
def get_run(request: HttpRequest, pk: Id) -> Json:
    run = _run(request, pk)
    return reports.run_report(run) | {"settings": run.stored_settings}


@router.patch("/runs/{pk}")
@transaction.atomic
def change_run(request: HttpRequest, pk: Id, given: Change) -> Json:
    """A cap that is given as null is removed."""
    run, actor = _run(request, pk), steering.Actor(caller(request).user, given.reason)
    steering.adjust(run, actor, **given.model_dump(include=set(LIVE)))
    if {"max_cost", "max_calls"} & given.model_fields_set:
        steering.set_caps(run, _caps_after(run, given), actor)
    if given.name is not None:
        steering.rename(run, given.name, actor)
    if given.archived is not None:
        steering.archive(run, given.archived, actor)
    return get_run(request, pk)


@router.delete("/runs/{pk}", response={204: None})
def delete_run(request: HttpRequest, pk: Id) -> Status[None]:
    deletion.delete_run(_run(request, pk), caller(request).user)
    return Status(204, None)


@router.post("/runs/{pk}/actions")
def steer_run(request: HttpRequest, pk: Id, given: Action) -> Json:
    run, actor = _run(request, pk), steering.Actor(caller(request).user, given.reason)
    if given.action == "extend":
        steering.add_generations(run, given.generations, actor)
    elif given.action == "shorten":
        steering.remove_generations(run, given.generations, actor)
    elif given.action == "merge":
        if len(given.programs) != 2:
            raise Refused("A merge takes two `programs`: the parent, and the one to merge into it.")
        steering.merge(_candidate(run, given.programs[0]), _candidate(run, given.programs[1]), actor)
    else:
        ACTIONS[given.action](run, actor)
    return get_run(request, pk)


@router.get("/runs/{pk}/events")
def list_events(request: HttpRequest, pk: Id, paging: Query[Paging]) -> Page:
    """Oldest first, so that `offset` follows a live run."""
    return paging.of(_run(request, pk).events.select_related("by").order_by("pk"), _event)


@router.get("/runs/{pk}/brief")
def get_brief(request: HttpRequest, pk: Id) -> Json:
    return {"brief": reviews.brief_text(_run(request, pk))}


@router.post("/runs/{pk}/forks", response={201: Json})
def fork_run(request: HttpRequest, pk: Id, given: Fork) -> Status[Json]:
    source, as_of = _run(request, pk), None
    if given.program:
        chosen = [_candidate(source, given.program)]
    else:
        as_of = source.last_generation if given.generation is None else given.generation
        chosen = forks.pool_as_of(source, as_of)
    run = forks.fork(source, chosen, _fork_plan(request, source, given), caller(request).user, as_of)
    return Status(201, reports.run_report(run))


def _run(request: HttpRequest, pk: int) -> Run:
    return own(request, Run.objects.all(), pk)


def _candidate(run: Run, name: str) -> Candidate:
    return get_object_or_404(run.candidates.filter(program__name=name).order_by("pk")[:1])


def _plan(request: HttpRequest, given: NewRun) -> runs.RunPlan:
    team = caller(request).team
    seeds = [catalogue.find_stored(team, name) for name in given.seeds]
    settings, dataset = Settings.of(given.preset, **given.changes()), datasets.find_stored(team, given.dataset)
    baseline = memory_named(request, given.baseline) if given.baseline else None
    named = list(zip(seeds, given.seeds, strict=True))
    if baseline and given.baseline:
        named.append((baseline, given.baseline))
    cast, _ = inheriting.inherit(given.full_cast(request), named, chosen=given.model_dump(exclude_none=True))
    external = given.reflector == "external"
    return runs.RunPlan(dataset, settings, cast, external, given.caps(), seeds, given.name, baseline=baseline)


def _fork_plan(request: HttpRequest, source: Run, given: Fork) -> runs.RunPlan:
    named = given.model_fields_set
    changed = {role: model for role, model in vars(given.full_cast(request)).items() if role in named}
    cast = replace(source.cast, **changed)
    external = given.reflector == "external" if given.reflector else source.reflector == Run.Reflector.EXTERNAL
    dataset = datasets.find_stored(source.team, given.dataset) if given.dataset else source.bench.dataset
    caps = _caps_after(source, given)
    settings = source.settings.changed(**given.changes())
    return runs.RunPlan(dataset, settings, cast, external, caps, name=given.name, baseline=source.against)


def _caps_after(run: Run, given: Body) -> Caps:
    """Return the run's caps, with those that the request names in their place."""
    caps = given.model_dump(include={"max_cost", "max_calls"}, exclude_unset=True)
    return Caps(caps.get("max_cost", run.account.max_cost), caps.get("max_calls", run.account.max_calls))


def _event(event: Event) -> Json:
    return {
        "id": event.pk,
        "at": event.at,
        "kind": event.kind,
        "text": event.text,
        "by": event.by and event.by.username,
        "reason": event.reason,
    }
