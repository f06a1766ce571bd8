"""A run's programs by its cases."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from django.views.decorators.http import require_GET

from benchmarks.models import CaseResult
from evolution.models import Run
from evolution.reporting.grid import Grid, Row
from mstar_runtime.text import one_line
from teams import access
from teams.audiences import render_for_audience
from teams.pages import page_of

ROWS, COLUMNS, LISTED = 25, 120, 30
ORDERS: dict[str, Callable[[Grid, Row], float]] = {
    "by generation": lambda grid, row: 0,
    "best first": lambda grid, row: 1 if row.score is None else -row.score,
    "specialists first": lambda grid, row: -len(grid.beyond_best(row)),
    "regressions first": lambda grid, row: -len(grid.broken(row)),
}
# Each has a sign as well as a colour.
CELLS = {
    "pass": ("●", "passed"),
    "beyond": ("★", "passed, where the best fails"),
    "fail": ("·", "failed"),
    "broke": ("✕", "failed, where its parent passed"),
    "lost": ("?", "not measured"),
}


@dataclass(frozen=True)
class Line:
    row: Row
    beyond: int
    broken: int
    cells: SafeString


@require_GET
def grid(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, Run.objects.select_related("account", "bench__dataset", "bench__agent"), pk=pk)
    found = Grid(run, request.GET.get("category", ""))
    order = ORDERS.get(request.GET.get("order", ""), ORDERS["by generation"])
    page = page_of(request, sorted(found.rows.values(), key=lambda row: order(found, row)), ROWS)
    columns = Paginator(found.cases, COLUMNS).get_page(request.GET.get("cases"))
    context = {
        "run": run,
        "grid": found,
        "orders": ORDERS,
        "legend": CELLS,
        "page": page,
        "columns": columns,
        "bands": _bands(found, list(columns)),
        "lines": _lines(found, list(page), list(columns)),
        "specialists": found.specialists(5),
        "unsolved": _unsolved(found),
    }
    return render_for_audience(request, "evolution/grid.html", context)


def _bands(found: Grid, cases: Sequence[int]) -> list[tuple[str, int]]:
    def band(case: int) -> str:
        solvers = found.solvers[case]
        return "most pass" if 2 * solvers > len(found.rows) else "some pass" if solvers else "none passes"

    return [(name, len(list(members))) for name, members in groupby(cases, band)]


def _lines(found: Grid, rows: Sequence[Row], cases: Sequence[int]) -> list[Line]:
    """Write the rows' cells as HTML, since a template takes seconds over thousands of cells."""
    results = defaultdict[int, dict[int, int]](dict)
    shown = CaseResult.objects.filter(evaluation__in=[row.evaluation for row in rows], case__in=cases)
    for pk, evaluation, case in shown.values_list("pk", "evaluation", "case"):
        results[evaluation][case] = pk
    address = reverse("result", args=[0]).replace("0", "{}")
    questions = {case: escape(one_line(found.questions[case])[:100]) for case in cases}
    lines = []
    for row in rows:
        beyond, broken, cells = found.beyond_best(row), found.broken(row), []
        kinds = {"pass": row.passed, "fail": row.failed, "beyond": beyond, "broke": broken}
        fates = {case: kind for kind, members in kinds.items() for case in members}
        for case in cases:
            if (result := results[row.evaluation].get(case)) is None:
                cells.append("<td></td>")
                continue
            kind = fates.get(case, "lost")
            sign, words = CELLS[kind]
            cells.append(
                f'<td><a class="cell {kind}" href="{address.format(result)}" tabindex="-1" '
                f'title="{questions[case]} ({words})">{sign}</a></td>'
            )
        lines.append(Line(row, len(beyond), len(broken), mark_safe("".join(cells))))
    return lines


def _unsolved(found: Grid) -> list[CaseResult]:
    """Return an attempt at each case that no program passes: the best program's, or else another's."""
    rows = [*filter(None, [found.best]), *found.rows.values()]
    wanted = {(next(r.evaluation for r in rows if case in r.failed), case) for case in found.unsolved[:LISTED]}
    results = CaseResult.objects.filter(evaluation__in={e for e, _ in wanted}, case__in={case for _, case in wanted})
    listed = results.select_related("case").defer("trace").order_by("case")
    return [each for each in listed if (each.evaluation_id, each.case_id) in wanted]


urlpatterns = [path("runs/<int:pk>/grid/", grid, name="grid")]
