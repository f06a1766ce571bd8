from typing import Any

from django.core.cache import cache
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from benchmarks.data import exposure
from benchmarks.evaluation import marking
from benchmarks.models import Dataset
from evolution.control import retrying
from evolution.models import Candidate, FinalTest, Run
from evolution.reporting import failures_fixed
from evolution.search import testing, verdicts
from evolution.views import changes, gain_plot, shifts, traffic
from evolution.views.runs import RUNS, headline
from teams import access


@require_GET
def verdict(request: HttpRequest, pk: int) -> HttpResponse:
    context = headline(access.find_for_scores(request, RUNS, pk=pk))
    run, latest = context["run"], context["test"]
    older = [test for test in run.tests.filter(concluded=True).order_by("-pk") if test != latest]
    context |= {
        "retry": retrying.progress_of(run),
        "older": [(verdicts.sentence(test), verdicts.warnings(test)) for test in older],
        "untested": _untested(run),
        "under_way": run.tests.filter(concluded=False).exists(),
        "uses": 0 if latest else exposure.uses(run.bench.dataset),
    }
    form = traffic.TrafficForm.of(request.GET)
    hidden = Dataset.names_hidden_from(access.memberships(request)[run.team_id])
    context["text_hidden"] = run.bench.dataset.name in hidden
    if latest:
        context |= {
            "form": form,
            "markable": marking.markable(latest.best.visible_results).exists(),
            "agreement": marking.agreement(run.test_bench),
            "reported": failures_fixed.sentences(latest),
            "traffic": form.traffic,
            "costs": traffic.costs(latest, form.traffic),
            "changes": changes.between(latest.best_seed.program, latest.best.program, run, hidden),
        }
    if latest and not context["text_hidden"]:
        # Sealed cases show to the team once their test is complete, but not to those who are steering again.
        context["examples"] = changes.on_open_cases(latest) if context["earlier"] else changes.on_test_cases(latest)
    return render(request, "evolution/verdict.html", context | verdict_details(run))


def _untested(run: Run) -> Candidate | None:
    """Return a program that has overtaken the tested one.

    Choosing among 500 programs takes a second. Only steering, and the scoring that it asks for, changes a finished
    run's choice. So choose only after steering, and once for each new line on the timeline or finished score.
    """
    test = run.verdict
    if test is None or not run.events.filter(kind="steering", at__gte=test.best.created_at).exists():
        return None
    last = run.events.latest("pk")
    scores = run.account.evaluations.aggregate(count=Count("finished_at"), at=Max("finished_at", default=last.at))
    key = f"untested:{last.pk}:{last.at.timestamp()}:{scores['count']}:{scores['at'].timestamp()}"
    found = cache.get_or_set(key, lambda: testing.untested(run), 3_600)
    return found if isinstance(found, Candidate) else None


def verdict_details(run: Run, test: FinalTest | None = None) -> dict[str, Any]:
    if (test := test or run.last_test) is None:
        return {}
    tested = run.candidates.filter(program__in=[each.program_id for each in test.evaluations])
    scores = dict(tested.values_list("program", "evaluation__score"))
    alike = run.bench.scorer_label == run.test_bench.scorer_label
    pairs = [
        ("", test.floor, None),
        *(
            ("For scale", each, None)
            for each in test.references.order_by("pk")
            if each not in (test.baseline, test.best)
        ),
        *([("Baseline", test.baseline, scores.get(test.baseline.program_id))] if test.seed else []),
        ("Starting memory", test.best_seed, scores[test.best_seed.program_id]),
        *([("With the new memory's instructions", test.reworded, None)] if test.reworded else []),
        ("Best found" if test.best == test.baseline else "New memory", test.best, scores[test.best.program_id]),
    ]
    rows = [
        (role, e, static, None if static is None or e.score is None or not alike else e.score - static)
        for role, e, static in pairs
    ]
    categories = shifts.by_category(test.baseline, test.best)
    return {
        "rows": rows,
        "categories": categories,
        "headlines": shifts.headlines(test.baseline, test.best),
        "plot": gain_plot.plot(test, categories),
    }


urlpatterns = [path("runs/<int:pk>/verdict/", verdict, name="verdict")]
