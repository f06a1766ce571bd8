import json
from typing import Any

from django.db.models import Avg, Count, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from benchmarks.causes import PASS_MARK, Cause
from benchmarks.evaluation import evaluations, inspections, marking
from benchmarks.models import CaseResult, Evaluation
from benchmarks.traces import Trace
from evolution.control import retrying
from evolution.models import Run
from evolution.reporting.reports import result_report
from evolution.views import failures, shifts
from evolution.views.lineage import Lineage
from mstar_runtime.sources import granted
from providers.models import StoredReply
from teams import access
from teams.models import Role
from teams.pages import csv_download, download, number, page_of, refusals_shown

EVALUATIONS = Evaluation.objects.select_related("program", "bench__dataset", "bench__agent", "bench__judge", "account")
THEMES = 5
FILTERS = {"q", "score", "cause", "category", "page"}
SCORES = {
    "failed": Q(score__lt=PASS_MARK),
    "passed": Q(score__gte=PASS_MARK),
    "zero": Q(score__lte=0),
    "not measured": Q(score=None),
}


@require_GET
def evaluation(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, EVALUATIONS, pk=pk)
    results = row.visible_results.select_related("case__scope").defer("trace")
    categories = row.visible_results.values("case__category").annotate(cases=Count("score"), mean=Avg("score"))
    run = Run.objects.filter(account=row.account_id).first()
    themes = [] if request.GET.keys() & FILTERS else failures.open_themes(row, run)
    context = {
        "evaluation": row,
        "run": run,
        "themes": len(themes),
        "cards": failures.cards(themes[:THEMES]),
        "page": page_of(request, _filtered(request, results).order_by("score", "case")),
        "causes": shifts.causes_of(row) if row.shows_cases else [],
        "categories": categories.order_by("case__category")[:40],
        "headlines": shifts.headlines_of(row, row.visible_results),
        "scores": SCORES,
        "scopes": inspections.scopes_of(row)[:1],
        "markable": marking.markable(row.visible_results).exists(),
        "agreement": marking.agreement(row.bench),
        "may_retry": retrying.may_retry(row),
        "retrying": evaluations.retrying(row),
    }
    return render(request, "evolution/evaluation.html", context)


@require_POST
def retry(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, EVALUATIONS, Role.MEMBER, pk=pk)
    with refusals_shown(request):
        retrying.retry_lost(row, access.person(request))
    return redirect(row)


def _filtered(request: HttpRequest, results: QuerySet[CaseResult]) -> QuerySet[CaseResult]:
    lookups = {"cause": "cause", "category": "case__category"}
    given = {lookup: request.GET[name] for name, lookup in lookups.items() if request.GET.get(name)}
    found = Q()
    if words := request.GET.get("q"):
        found = Q(case__question__icontains=words) | Q(case__answer__icontains=words) | Q(answer__icontains=words)
    return results.filter(found, SCORES.get(request.GET.get("score", ""), Q()), **given)


@require_GET
def results_file(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    results = access.find(request, EVALUATIONS, pk=pk).visible_results.select_related("case__scope")
    rows = [result_report(result) for result in _filtered(request, results).order_by("case")]
    if kind == "json":
        return download(json.dumps(rows, ensure_ascii=False, indent=1), f"results-{pk}.json", "application/json")
    if kind != "csv":
        raise Http404
    return csv_download([list(rows[0]) if rows else [], *(list(row.values()) for row in rows)], f"results-{pk}.csv")


@require_GET
def result(request: HttpRequest, pk: int) -> HttpResponse:
    row = find_result(request, pk)
    trace, case, owner = Trace.from_json(row.trace), row.case, row.evaluation
    episodes = {e.key: e.text for e in case.scope.episodes.filter(key__in=[each.episode for each in trace.evidence])}
    stored = StoredReply.objects.filter(team=owner.team_id, key__in=trace.all_calls[:300])
    replies = {reply.key: reply for reply in stored.only("key", "stage", "model")}
    siblings = owner.results.filter(case__gt=case.pk, score__lt=PASS_MARK).order_by("case")
    ruling = marking.ruling(row)
    context = {
        "result": row,
        "trace": trace,
        "reason": trace.reason,
        "why": Cause(row.cause).explanation if row.cause else "",
        "evidence": [(each, episodes.get(each.episode, "").partition(each.text)) for each in trace.evidence],
        "calls": [replies[key] for key in trace.all_calls if key in replies],
        "run": Run.objects.filter(account=owner.account_id).first(),
        "ruling": ruling,
        "score_in_force": ruling.score if ruling else row.score,
        "may_overrule": marking.may_overrule(row),
        "answer_key": marking.key_of(row),
        "following": siblings.only("pk").first(),
    }
    return render(request, "evolution/result.html", context)


@require_GET
def call(request: HttpRequest, pk: int, key: str) -> HttpResponse:
    row = find_result(request, pk)
    if key not in Trace.from_json(row.trace).all_calls:
        raise Http404
    reply = access.find(request, StoredReply.objects.all(), key=key)
    if reply.stage == granted.STAGE:
        return render(
            request, "evolution/lookup.html", {"result": row, "reply": reply, "texts": json.loads(reply.text)}
        )
    return render(request, "evolution/call.html", {"result": row, "reply": reply})


def find_result(request: HttpRequest, pk: int, role: Role = Role.VIEWER) -> CaseResult:
    owner = access.find(request, EVALUATIONS.defer("values"), role, results=pk)
    return get_object_or_404(owner.visible_results.select_related("case__scope"), pk=pk)


@require_GET
def against(request: HttpRequest, pk: int, other: int) -> HttpResponse:
    after, before = (access.find(request, EVALUATIONS, pk=each) for each in (pk, other))
    if not (after.shows_cases and before.shows_cases) or after.team_id != before.team_id:
        raise Http404
    scorers = {each.bench.scorer_label for each in (before, after)}
    paired = side_by_side(before, after) if len(scorers) == 1 else {}
    return render(request, "evolution/pair.html", {"old": before.program, "new": after.program, **paired})


@require_GET
def compare_in_run(request: HttpRequest, pk: int) -> HttpResponse:
    """Compare two of a run's programs on the static cases: by default, the best and the best seed."""
    run = access.find(request, Run.objects.all(), pk=pk)
    candidates = run.candidates.select_related("program", "evaluation")
    new, old = (
        get_object_or_404(candidates, pk=number(request.GET.get(name)) or usual or 0)
        for name, usual in (("program", run.leader_id), ("with", run.baseline_id))
    )
    lineage = Lineage(run)
    context = {"run": run, "old": old.program, "new": new.program}
    choices = {"programs": lineage.options(new.pk), "others": lineage.options(old.pk)}
    paired = side_by_side(old.evaluation, new.evaluation) if old.evaluation and new.evaluation else {}
    return render(request, "evolution/pair.html", context | choices | paired)


def side_by_side(before: Evaluation, after: Evaluation) -> dict[str, Any]:
    fixed, broke = shifts.moved(before, after)
    shown = [*fixed[:100], *broke[:100]]
    old, new = (
        {r.case_id: r for r in e.results.filter(case__in=shown).select_related("case").defer("trace")}
        for e in (before, after)
    )
    groups = [
        (verb, len(ids), [(old[case], new[case]) for case in ids[:100]])
        for verb, ids in (("Fixed", fixed), ("Broken", broke))
    ]
    return {
        "before": before,
        "after": after,
        "gain": shifts.gain_between(before, after),
        "categories": shifts.by_category(before, after),
        "headlines": shifts.headlines(before, after),
        "groups": groups,
    }


urlpatterns = [
    path("evaluations/<int:pk>/", evaluation, name="evaluation"),
    path("evaluations/<int:pk>/retry/", retry, name="retry"),
    path("evaluations/<int:pk>/results.<slug:kind>", results_file, name="results-file"),
    path("evaluations/<int:pk>/against/<int:other>/", against, name="against"),
    path("runs/<int:pk>/compare/", compare_in_run, name="compare-in-run"),
    path("results/<int:pk>/", result, name="result"),
    path("results/<int:pk>/calls/<slug:key>/", call, name="call"),
]
