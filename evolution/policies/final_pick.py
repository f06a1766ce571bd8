"""Which program goes to the final test. To be picked is a claim, so a lost case counts as zero throughout."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.statistics import Marks, differences
from evolution.policies.evidence import Evidence, contradicted, variance

UNRELATED = 0.1  # the variance that a program with no parent adds to a case's score


@dataclass(frozen=True)
class Entrant:
    id: int
    parent: int | None
    evidence: Evidence
    eligible: bool = True  # if not, its results still tell of its relatives


def ranking(entrants: Sequence[Entrant], baseline: int) -> list[int]:
    """Return the ids of the entrants that may be tested, best first.

    Give parents before children. A tie goes to the baseline, then to the earliest.
    """
    marks = {each.id: each.evidence.pooled.zeroed for each in entrants}
    rated, overfitted = _ratings(entrants, marks), _overfitted(entrants, marks)
    allowed = [each.id for each in entrants if each.eligible and each.id not in overfitted]
    return sorted(dict.fromkeys([baseline, *allowed]), key=lambda each: -rated[each])


def _overfitted(entrants: Sequence[Entrant], marks: dict[int, Marks]) -> set[int]:
    """Return the entrants that fresh cases contradict. A child that met no fresh case follows its parent."""
    tried = {each.id: each.evidence.pooled.marks for each in entrants if each.evidence.fresh.zeroed}
    found = set[int]()
    for each in entrants:
        if each.id in tried:
            static = each.evidence.static.zeroed
            if any(contradicted(rival, marks[each.id], static) for rival in tried.values()):
                found.add(each.id)
        elif each.parent in found:
            found.add(each.id)
    return found


def _ratings(entrants: Sequence[Entrant], marks: dict[int, Marks]) -> dict[int, float]:
    """Rate each entrant: estimate each patch's effect by generalised least squares, and sum along the lineage.

    Only programs on the same case are compared. So a confirmation also corrects the relatives that share the patches
    it tried, and with no confirmation the order is that of the static scores.
    """
    import numpy as np

    lineages, noise = _lineages(entrants, marks)
    precision, pull = np.zeros_like(lineages), np.zeros(len(entrants))
    for (first, *others), rows in _shared_scores([marks[each.id] for each in entrants]).items():
        paths, means = lineages[others] - lineages[first], np.mean(rows, axis=0)
        weighted = len(rows) * np.linalg.solve(paths * noise @ paths.T, paths).T
        precision += weighted @ paths
        pull += weighted @ (means[1:] - means[0])
    ratings = lineages @ np.linalg.lstsq(precision, pull, rcond=1e-10)[0]
    return {each.id: round(float(rating - ratings[0]), 9) for each, rating in zip(entrants, ratings, strict=True)}


def _lineages(entrants: Sequence[Entrant], marks: dict[int, Marks]) -> tuple[Any, Any]:
    """Return for each program a row that marks it and its ancestors, and the variance that its patch adds."""
    import numpy as np

    rows = {each.id: row for row, each in enumerate(entrants)}
    lineages, noise = np.eye(len(entrants)), np.full(len(entrants), UNRELATED)
    for row, each in enumerate(entrants):
        if each.parent in rows and (gaps := differences(marks[each.parent], marks[each.id])):
            lineages[row] += lineages[rows[each.parent]]
            noise[row] = variance(gaps)
    return lineages, noise


def _shared_scores(programs: Sequence[Marks]) -> dict[tuple[int, ...], list[list[float]]]:
    """Return the scores of each case that several programs tried, grouped by which programs those were."""
    groups = defaultdict[tuple[int, ...], list[list[float]]](list)
    for case in sorted({case for marks in programs for case in marks}):
        tried_by = tuple(row for row, marks in enumerate(programs) if case in marks)
        if len(tried_by) > 1:
            groups[tried_by].append([programs[row][case].value for row in tried_by])
    return groups
