from typing import Any

from django.db.models import Avg, Count, Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET

from benchmarks.evaluation import inspections
from benchmarks.models import CaseResult
from evolution.control import retrying, reviews
from evolution.models import Candidate, FinalTest, Run
from evolution.reporting.status import last_number, standing_of
from evolution.search import budgets, estimates, verdicts
from evolution.views import charts, failures, grid, shifts
from evolution.views.lineage import Lineage
from formats import SAMPLE
from programs import catalogue, species
from programs.facts import facts_of
from programs.models import Program
from providers.billing import spending
from teams import access
from teams.audiences import render_for_audience
from teams.pages import download, number, numbers, page_of

TABS = {"": "Summary", "diff": "Diff", "source": "Source", "cases": "Cases", "memory": "Memory"}
# PostgreSQL's planning time climbs steeply with the joins, so the rows that few runs have are fetched on demand.
RUNS = Run.objects.select_related("account__lane", "bench__dataset", "bench__agent")
MAX_OVERLAID = 6


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    archived = "archived" in request.GET
    runs = (
        RUNS.filter(team=access.current_team(request), archived=archived)
        .select_related("leader__evaluation", "leader__program")
        .defer("cases", "leader__evaluation__values")
    )
    done = Count("generations", filter=Q(generations__state="done", generations__manual=False))
    tests = FinalTest.objects.filter(concluded=True).select_related("best").defer("best__values").order_by("pk")
    page = page_of(request, runs.annotate(done=done).prefetch_related(Prefetch("tests", tests)).order_by("-pk"), 30)
    rows = [(run, list(run.tests.all())[-1:]) for run in page]
    return render(request, "evolution/runs.html", {"page": page, "rows": rows, "archived": archived})


@require_GET
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find_for_scores(request, RUNS, pk=pk)
    if not access.may_read(request, run):
        return redirect("verdict", pk)
    lineage = Lineage(run)
    tab = request.GET["tab"] if request.GET.get("tab") in TABS else ""
    related = ("program", "evaluation", "parent__program", "parent__evaluation")
    candidates = run.candidates.select_related(*related).order_by("pk")
    wanted = number(request.GET.get("program")) or run.leader_id or 0
    selected = candidates.filter(pk=wanted).first() or candidates.first()
    costs = lineage.costs()
    context = {
        **headline(run),
        "state": standing_of(run),
        "retry": retrying.progress_of(run),
        "chart": charts.chart([lineage.series()], "generation", last_number(run)),
        "costs": charts.chart([costs], "tokens for a question") if len(costs.points) > 1 else None,
        "tree": lineage.tree(selected.pk if selected else 0, tab),
        "events": run.events.select_related("by").order_by("-pk")[:30],
        "forks": run.forks.only("name", "source").order_by("pk"),
        "example": _evolved_example(run),
        "tabs": TABS,
        "tab": tab,
        **(_first_cases(run) if run.baseline_id is None and not run.ended else {}),
        **(_comparing(lineage, selected, run) if selected else {}),
        **(_merging(lineage, selected, run) if selected else {}),
        **(_inspector(selected, tab) if selected else {}),
    }
    return render_for_audience(request, "evolution/run.html", context)


def _first_cases(run: Run) -> dict[str, Any]:
    """Return the seeds with their scores so far, and their newest results. A seed is scored on open cases only."""
    seeds = run.candidates.filter(number=0)
    results = CaseResult.objects.filter(evaluation__in=seeds.values("evaluation"))
    so_far = dict(results.order_by().values_list("evaluation").annotate(Avg("score")))
    return {
        "seeds_due": [
            (seed, so_far.get(seed.evaluation_id))
            for seed in seeds.select_related("program", "evaluation").order_by("pk")
        ],
        "latest_results": results.select_related("case").defer("trace").order_by("-pk")[:6],
    }


def _evolved_example(run: Run) -> Program | None:
    """Return the species with the longest lineage, for a newcomer who has seen only rules at work on the sample."""
    shipped = species.shipped()
    if not shipped or run.reflector != Run.Reflector.RULES or run.bench.dataset.name != SAMPLE:
        return None
    return catalogue.builtin(run.team, max(shipped, key=lambda name: len(shipped[name].steps)))


def headline(run: Run) -> dict[str, Any]:
    found = run.candidates.select_related("evaluation", "program").in_bulk([run.baseline_id or 0, run.leader_id or 0])
    run.baseline, run.leader = found.get(run.baseline_id), found.get(run.leader_id)
    baseline, best = (each.evaluation if each else None for each in (run.baseline, run.leader))
    test = run.last_test
    return {
        "run": run,
        "baseline": baseline,
        "best": best,
        "static_gain": shifts.gain_between(baseline, best),
        "test": test,
        **(in_words(test) if test else {}),
        "any_lost": test and any(map(retrying.may_retry, test.evaluations)),
        "earlier": test and run.status != Run.Status.FINISHED,
    }


def in_words(test: FinalTest) -> dict[str, Any]:
    return {"answer": verdicts.answer(test), "reasons": verdicts.reasons(test), "warnings": verdicts.warnings(test)}


def _comparing(lineage: Lineage, candidate: Candidate, run: Run) -> dict[str, Any]:
    """Return the options for comparing two programs, with the shown one and its nearest rival selected."""
    others = (candidate.parent_id, run.leader_id, *lineage.nodes)
    other = next((key for key in others if key and key > 0 and key != candidate.pk), None)
    return {"programs": lineage.options(candidate.pk), "others": lineage.options(other)} if other else {}


def _merging(lineage: Lineage, candidate: Candidate, run: Run) -> dict[str, Any]:
    """Return the options for a merge. It starts as the shown program into the best, and any pair may be chosen."""
    parents = lineage.parents
    if len(parents) < 2:
        return {}
    into = run.leader_id if run.leader_id in parents else parents[0]
    partner = next(key for key in (candidate.pk, *reversed(parents)) if key != into and key in parents)
    return {"merge": {"partners": lineage.options(partner, parents), "parents": lineage.options(into or 0, parents)}}


def _inspector(candidate: Candidate, tab: str) -> dict[str, Any]:
    evaluation, before = candidate.evaluation, candidate.parent.evaluation if candidate.parent else None
    context: dict[str, Any] = {
        "candidate": candidate,
        "program": candidate.program,
        "evaluation": evaluation,
        "before": before,
        "excess": budgets.excess(candidate, candidate.run.settings.budgets),
    }
    if tab == "":
        generation = candidate.run.generations.filter(child=candidate).first()
        context |= {
            "generation": generation,
            "patch": generation and generation.patches.last(),
            "facts": facts_of(candidate.program.source),
            "gain": shifts.gain_between(before, evaluation),
            "causes": shifts.causes_of(evaluation) if evaluation else [],
        }
    elif tab == "cases" and evaluation:
        context["results"] = evaluation.results.select_related("case").defer("trace").order_by("score", "case")[:12]
        context["moved"] = shifts.moved(before, evaluation) if before else None
    elif tab == "memory" and evaluation:
        context["scopes"] = inspections.scopes_of(evaluation)[:40]
    return context


@require_GET
def timeline(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, RUNS, pk=pk)
    events = run.events.filter(kind__in=["decision", "steering"]) if "people" in request.GET else run.events.all()
    page = page_of(request, events.select_related("by").order_by("-pk"), 100)
    return render(request, "evolution/timeline.html", {"run": run, "page": page})


@require_GET
def spend(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, RUNS, pk=pk)
    calls = spending.calls_of(run.account)
    parts = spending.subtotals(calls, "account", "program_id", "role", "stage")
    programs = spending.totals_of(parts, "program_id")
    known = Program.objects.filter(pk__in=[row["program_id"] for row in programs])
    names = dict(known.values_list("pk", "name")) | {None: "no program"}
    context = {
        "run": run,
        "by_stage": spending.totals_of(parts, "role", "stage"),
        "by_program": [row | {"label": names.get(row["program_id"], "a deleted program")} for row in programs],
        "lost": spending.unanswered(calls),
        "estimate": estimates.still_to_come(run),
    }
    return render(request, "evolution/spend.html", context)


@require_GET
def brief(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, RUNS, pk=pk)
    return download(reviews.brief_text(run), f"run-{pk}-brief.md", "text/markdown; charset=utf-8")


@require_GET
def overlay(request: HttpRequest) -> HttpResponse:
    chosen = RUNS.filter(team=access.current_team(request), pk__in=numbers(request.GET.getlist("run")))
    runs = list(chosen.order_by("pk")[:MAX_OVERLAID])
    series = [Lineage(run).series() for run in runs]
    lines = [
        charts.Series(
            [charts.Point(x, y, "scored", f"{each.label}: {y:.3f}") for x, y in each.best], each.best, each.label
        )
        for each in series
    ]
    comparable = len({(run.bench_id, str((run.cases or {}).get("static"))) for run in runs}) < 2
    context = {"runs": runs, "chart": charts.chart(lines, "generation"), "comparable": comparable}
    return render(request, "evolution/overlay.html", context)


urlpatterns = [
    path("", index, name="home"),
    path("overlay/", overlay, name="overlay"),
    path("runs/<int:pk>/", detail, name="run"),
    path("runs/<int:pk>/timeline/", timeline, name="timeline"),
    path("runs/<int:pk>/spend/", spend, name="run-spend"),
    path("runs/<int:pk>/brief.md", brief, name="brief"),
    *failures.urlpatterns,
    *grid.urlpatterns,
]
