import json
from typing import Any

from django.db.models import Avg, Count, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods

from benchmarks import inspections
from benchmarks.causes import PASS_MARK
from benchmarks.models import CaseResult, Evaluation, StoredRow
from benchmarks.traces import Trace
from evolution.models import Run
from evolution.reports import result_report
from evolution.views import shifts
from providers.models import StoredReply
from teams import access
from teams.pages import csv_download, download, number, page_of

EVALUATIONS = Evaluation.objects.select_related("program", "bench__dataset", "bench__agent", "bench__judge", "account")
STEP_COLUMNS = ("step", "tool", "arguments", "feedback", "workspace")
SCORES = {
    "failed": Q(score__lt=PASS_MARK),
    "passed": Q(score__gte=PASS_MARK),
    "zero": Q(score__lte=0),
    "not measured": Q(score=None),
}


@require_GET
def evaluation(request: HttpRequest, pk: int) -> HttpResponse:
    row = access.find(request, EVALUATIONS, pk=pk)
    results = row.visible_results.select_related("case__scope").defer("trace", "case__extra")
    categories = row.visible_results.values("case__category").annotate(cases=Count("score"), mean=Avg("score"))
    context = {
        "evaluation": row,
        "run": Run.objects.filter(account=row.account_id).first(),
        "page": page_of(request, _filtered(request, results).order_by("score", "case")),
        "causes": shifts.causes_of(row) if row.shows_cases else [],
        "categories": categories.order_by("case__category")[:40],
        "scores": SCORES,
        "scopes": inspections.scopes_of(row)[:1],
    }
    return render(request, "evolution/evaluation.html", context)


def _filtered(request: HttpRequest, results: QuerySet[CaseResult]) -> QuerySet[CaseResult]:
    given = {
        lookup: request.GET[name]
        for name, lookup in (("cause", "cause"), ("category", "case__category"))
        if request.GET.get(name)
    }
    words = request.GET.get("q", "")
    found = (
        Q(case__question__icontains=words) | Q(case__answer__icontains=words) | Q(answer__icontains=words)
        if words
        else Q()
    )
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
    row = _result(request, pk)
    trace, case, owner = Trace.from_json(row.trace), row.case, row.evaluation
    episodes = {e.key: e.text for e in case.scope.episodes.filter(key__in=[each.episode for each in trace.evidence])}
    replies = {
        reply.key: reply
        for reply in StoredReply.objects.filter(team=owner.team_id, key__in=trace.all_calls[:300]).only(
            "key", "stage", "model"
        )
    }
    siblings = owner.results.filter(case__gt=case.pk, score__lt=PASS_MARK).order_by("case")
    context = {
        "result": row,
        "trace": trace,
        "evidence": [(each, episodes.get(each.episode, "").partition(each.text)) for each in trace.evidence],
        "calls": [replies[key] for key in trace.all_calls if key in replies],
        "run": Run.objects.filter(account=owner.account_id).first(),
        "following": siblings.only("pk").first(),
    }
    return render(request, "evolution/result.html", context)


@require_GET
def call(request: HttpRequest, pk: int, key: str) -> HttpResponse:
    row = _result(request, pk)
    if key not in Trace.from_json(row.trace).all_calls:
        raise Http404
    return render(
        request,
        "evolution/call.html",
        {"result": row, "reply": access.find(request, StoredReply.objects.all(), key=key)},
    )


def _result(request: HttpRequest, pk: int) -> CaseResult:
    owner = access.find(request, EVALUATIONS.defer("values"), results=pk)
    return get_object_or_404(owner.visible_results.select_related("case__scope"), pk=pk)


@require_GET
def against(request: HttpRequest, pk: int, other: int) -> HttpResponse:
    after, before = (access.find(request, EVALUATIONS, pk=each) for each in (pk, other))
    if not (after.shows_cases and before.shows_cases) or after.team_id != before.team_id:
        raise Http404
    return render(
        request, "evolution/pair.html", {"old": before.program, "new": after.program, **side_by_side(before, after)}
    )


def side_by_side(before: Evaluation, after: Evaluation) -> dict[str, Any]:
    fixed, broke = shifts.moved(before, after)
    shown = [*fixed[:100], *broke[:100]]
    old, new = (
        {r.case_id: r for r in e.results.filter(case__in=shown).select_related("case").defer("trace")}
        for e in (before, after)
    )
    groups = [
        (verb, len(ids), [(old[case], new[case]) for case in ids[:100]])
        for verb, ids in (("Fixed", fixed), ("Broke", broke))
    ]
    return {
        "before": before,
        "after": after,
        "gain": shifts.gain_between(before, after),
        "categories": shifts.by_category(before, after),
        "groups": groups,
    }


@require_http_methods(["GET", "POST"])
def memory(request: HttpRequest, pk: int, scope_pk: int) -> HttpResponse:
    row = access.find(request, EVALUATIONS, access.role_for(request), pk=pk)
    scopes = inspections.scopes_of(row)
    scope = get_object_or_404(scopes, pk=scope_pk)
    if request.method == "POST":
        inspections.begin(row, scope, request.POST.get("question", ""))
        return redirect(request.get_full_path())
    earlier = inspections.earlier(row, scope)
    look, store = earlier.filter(question="").first(), min(number(request.GET.get("store")), 10**6)
    stores = (look and look.result and look.result.get("stores")) or []
    rows = StoredRow.objects.filter(
        inspection=look.pk if look else 0, store=store, text__icontains=request.GET.get("q", "")
    )
    context = {
        "evaluation": row,
        "scope": scope,
        "scopes": scopes[:40],
        "look": look,
        "stores": stores,
        "replay": _steps_store(stores) is not None,
        "store": stores[store] if store < len(stores) else None,
        "page": page_of(request, rows.order_by("pk")),
        "questions": earlier.exclude(question="")[:5],
    }
    return render(request, "evolution/memory.html", context)


@require_GET
def replay(request: HttpRequest, pk: int, scope_pk: int) -> HttpResponse:
    row = access.find(request, EVALUATIONS, pk=pk)
    scope = get_object_or_404(inspections.scopes_of(row), pk=scope_pk)
    look = inspections.earlier(row, scope).filter(question="", result__isnull=False).first()
    if look is None or (store := _steps_store((look.result or {}).get("stores", []))) is None:
        raise Http404
    steps = [
        dict(zip(STEP_COLUMNS, cells, strict=True))
        for cells in look.rows.filter(store=store).order_by("pk").values_list("cells", flat=True)
    ]
    for before, step in zip([{"workspace": ""}, *steps], steps, strict=False):
        step["before"], step["arguments"] = before["workspace"], _readable(step["arguments"])
    return render(
        request,
        "evolution/replay.html",
        {"evaluation": row, "scope": scope, "page": page_of(request, steps), "last": steps[-1:]},
    )


def _steps_store(stores: list[dict[str, Any]]) -> int | None:
    """Any program that keeps a table like SelfMem's can be replayed."""
    return next((index for index, store in enumerate(stores) if tuple(store["columns"]) == STEP_COLUMNS), None)


def _readable(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


urlpatterns = [
    path("evaluations/<int:pk>/memory/<int:scope_pk>/steps/", replay, name="replay"),
    path("evaluations/<int:pk>/", evaluation, name="evaluation"),
    path("evaluations/<int:pk>/results.<slug:kind>", results_file, name="results-file"),
    path("evaluations/<int:pk>/against/<int:other>/", against, name="against"),
    path("evaluations/<int:pk>/memory/<int:scope_pk>/", memory, name="memory"),
    path("results/<int:pk>/", result, name="result"),
    path("results/<int:pk>/calls/<slug:key>/", call, name="call"),
]
