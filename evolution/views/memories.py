import json
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods

from benchmarks.evaluation import inspections
from benchmarks.models import StoredRow
from evolution.views.cases import EVALUATIONS
from teams import access
from teams.pages import number, page_of

STEP_COLUMNS = ("step", "tool", "arguments", "feedback", "workspace")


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
    context = {"evaluation": row, "scope": scope, "page": page_of(request, steps), "last": steps[-1:]}
    return render(request, "evolution/replay.html", context)


def _steps_store(stores: list[dict[str, Any]]) -> int | None:
    """Return the position of a table of steps like SelfMem's. Any program that keeps one can be replayed."""
    return next((index for index, store in enumerate(stores) if tuple(store["columns"]) == STEP_COLUMNS), None)


def _readable(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


urlpatterns = [
    path("evaluations/<int:pk>/memory/<int:scope_pk>/", memory, name="memory"),
    path("evaluations/<int:pk>/memory/<int:scope_pk>/steps/", replay, name="replay"),
]
