"""How many of the failures that were reported in production a run's best program fixes."""

from dataclasses import dataclass

from django.db.models import Q

from benchmarks.causes import PASS_MARK
from benchmarks.data import exposure
from benchmarks.models import CaseResult, Evaluation
from evolution.models import FinalTest
from formats.records import REPORTED
from mstar_runtime.text import counted


@dataclass(frozen=True)
class Reported:
    cases: int
    passes: int
    fixed: int
    sealed_asked: int  # of those that were never open
    sealed_fixed: int
    open_asked: int  # of those that the search could see
    open_fixed: int
    baseline_passes: int  # asked, and not failed by the baseline here, so there was nothing to fix
    not_asked: int  # or not measured


def count(test: FinalTest) -> Reported | None:
    """Count the fixes from the scores that the run has paid for. Return None if no failure was reported."""
    dataset = test.run.test_bench.dataset
    cases = dict(dataset.cases.filter(extra__has_key=REPORTED, practice=False).values_list("pk", "sealed"))
    if not cases:
        return None
    seen, best, baseline = exposure.seen(dataset), _passes(test, test.best), _passes(test, test.baseline)
    unseen = {case for case in best if cases[case] and case not in seen}
    fixed = {case for case, passed in best.items() if passed and not baseline.get(case)}
    return Reported(
        cases=len(cases),
        passes=sum(best.values()),
        fixed=len(fixed),
        sealed_asked=len(unseen),
        sealed_fixed=len(fixed & unseen),
        open_asked=len(best.keys() - unseen),
        open_fixed=len(fixed - unseen),
        baseline_passes=sum(baseline.get(case, False) for case in best),
        not_asked=len(cases) - len(best),
    )


def sentences(test: FinalTest) -> list[str]:
    """Return the counts as sentences, none of which quotes the data."""
    if (found := count(test)) is None:
        return []
    asked = found.cases - found.not_asked
    if test.best.program_id == test.baseline.program_id:
        return [
            "The baseline stays the best program, so no reported failure is fixed.",
            f"This run asked it {asked} of the {found.cases}, and it gets {found.baseline_passes} right.",
        ]
    sealed = f"Of the {found.sealed_asked} that the search never saw, it fixes {found.sealed_fixed}."
    opened = f"Of the {found.open_asked} that the search could see and may have fitted, it fixes {found.open_fixed}."
    passes = f"The baseline already gets {found.baseline_passes} right, and only the others can count as fixed."
    unasked = f"The run did not measure another {found.not_asked}. Ask for more static and test cases to include them."
    details = ((sealed, found.sealed_asked), (opened, found.open_asked), (passes, found.baseline_passes))
    return [
        f"{test.best.program} fixes {found.fixed} of the {counted(asked, 'reported failure')} that this run measured, "
        f"and gets {asked - found.passes} wrong.",
        *(words for words, number in (*details, (unasked, found.not_asked)) if number),
    ]


def _passes(test: FinalTest, tested: Evaluation) -> dict[int, bool]:
    """Return whether the program of `tested` passes each reported case. Only this test's sealed cases count."""
    searched = Q(evaluation__account=test.run.account_id, evaluation__program=tested.program_id, case__sealed=False)
    results = CaseResult.objects.filter(searched | Q(evaluation=tested), case__extra__has_key=REPORTED)
    scores = results.exclude(score=None).order_by("pk").values_list("case", "score")
    return {case: (score or 0) >= PASS_MARK for case, score in scores}
