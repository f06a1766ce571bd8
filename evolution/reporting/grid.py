"""Which of a run's programs pass which of its static cases."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from benchmarks.causes import PASS_MARK
from evolution.models import Run
from evolution.search.experiments.open_cases import OpenCases


@dataclass(frozen=True)
class Row:
    """A program. A case that is in neither set was lost or not tried."""

    candidate: int
    parent: int | None
    evaluation: int
    name: str
    title: str
    status: str
    score: float | None
    passed: frozenset[int]
    failed: frozenset[int]


class Grid:
    def __init__(self, run: Run, category: str = "") -> None:
        static = OpenCases(run).static_cases.values_list("pk", "question", "category")
        self.categories = sorted({name for _, _, name in static if name})
        self.questions = {pk: question for pk, question, name in static if category in ("", name)}
        columns = ("pk", "parent", "evaluation", "program__name", "program__title", "evaluation__status")
        found = run.candidates.exclude(evaluation=None).order_by("number", "pk")
        cases, self.rows = frozenset(self.questions), dict[int, Row]()
        # One at a time: with every program's marks in memory at once, the garbage collector takes most of the time.
        rows = found.values_list(*columns, "evaluation__score", "evaluation__values").iterator()
        for pk, parent, evaluation, name, title, status, score, marks in rows:
            passed = cases.intersection([case for case, _, value in marks if value >= PASS_MARK])
            failed = cases.intersection([case for case, _, value in marks if value < PASS_MARK])
            whole = score if status == "scored" else None
            self.rows[pk] = Row(pk, parent, evaluation, name, title, status, whole, passed, failed)
        self.best = self.rows.get(run.leader_id or 0)

    @cached_property
    def solvers(self) -> Counter[int]:
        """Count the programs that pass each case."""
        return Counter(chain.from_iterable(row.passed for row in self.rows.values()))

    @cached_property
    def cases(self) -> list[int]:
        """Return the cases that have a score, the easiest first."""
        tried = set(self.solvers).union(*(row.failed for row in self.rows.values()))
        return sorted(tried, key=lambda case: (-self.solvers[case], case))

    @property
    def unsolved(self) -> list[int]:
        return [case for case in self.cases if not self.solvers[case]]

    def broken(self, row: Row) -> frozenset[int]:
        """Return the cases that the row fails and its parent passed."""
        parent = self.rows.get(row.parent or 0)
        return row.failed & parent.passed if parent else frozenset()

    def beyond_best(self, row: Row) -> frozenset[int]:
        """Return the cases that the row passes and the best program fails."""
        return row.passed & self.best.failed if self.best else frozenset()

    def specialists(self, most: int) -> list[tuple[Row, int]]:
        """Return the few programs that together pass most of what the best fails, each with how many it adds."""
        left = self.best.failed if self.best else frozenset()
        chosen: list[tuple[Row, int]] = []
        while left and len(chosen) < most:
            row = self.best_at(left)
            if row is None:
                break
            chosen.append((row, len(row.passed & left)))
            left -= row.passed
        return chosen

    def best_at(self, cases: frozenset[int]) -> Row | None:
        """Return the program that passes most of the cases, or None if none passes any."""
        row = max(self.rows.values(), key=lambda row: (len(row.passed & cases), row.score or 0), default=None)
        return row if row and row.passed & cases else None
