"""Rehearses a child against its parent, on a run's open cases."""

import math
from dataclasses import asdict, dataclass, replace
from statistics import fmean, pstdev
from typing import Any

from benchmarks.evaluation import rehearsals
from benchmarks.evaluation.rehearsals import Rehearsed
from evolution.models import Run
from evolution.search.experiments.open_cases import OpenCases
from providers.billing.ledger import Charge, NotFree
from teams.errors import Refused
from workers.lease import Lease

CLEAR_LOSS, CERTAINTY = 0.02, 2.5  # as a share of the evidence, and in standard errors
REAL_SAVING = 0.9  # of the parent's context
COSTS_CALLS = "What it recalls was not checked ahead, since running it or its parent would cost calls."


@dataclass(frozen=True)
class Contrast:
    """A child's rehearsal beside its parent's."""

    cases: int
    shown: float
    chars: float
    parent_shown: float
    parent_chars: float
    gained: int
    lost: int
    clearly_worse: bool  # it loses evidence, and saves no context
    crashes: str
    rank: str

    @classmethod
    def of(cls, parent: Rehearsed, child: Rehearsed) -> "Contrast | None":
        if not (gaps := child.gaps(parent)):
            return None
        loss, error = -fmean(gaps.values()), pstdev(gaps.values()) / math.sqrt(len(gaps))
        lost = len(parent.gained(child))
        clear = lost >= 5 and loss > max(CLEAR_LOSS, CERTAINTY * error)
        shown, parent_shown = (fmean(each.shares[case] for case in gaps) for each in (child, parent))
        saves = child.chars <= REAL_SAVING * parent.chars and len(child.crashes) <= len(parent.crashes)
        gained, worse = len(child.gained(parent)), clear and not saves
        figures = len(gaps), shown, child.chars, parent_shown, parent.chars, gained, lost
        return cls(*figures, worse, child.crashes_in_words, f"{child.rank_in_words}, against {parent.rank_in_words}")

    def __str__(self) -> str:
        return (
            f"It finds evidence for {self.shown:.1%} of {self.cases:,} cases, against {self.parent_shown:.1%}, "
            f"in {self.chars:,.0f} characters, against {self.parent_chars:,.0f}. "
            f"It shows more for {self.gained:,} and less for {self.lost:,}. "
            f"The first evidence has a mean reciprocal rank of {self.rank}.{self.crashes}"
        )


@dataclass(frozen=True)
class Rehearser:
    run: Run
    charge: Charge

    def is_free(self, *sources: str) -> bool:
        return all(rehearsals.is_free(source, self.run.bench) for source in sources)

    def rehearse(self, *sources: str) -> list[Rehearsed]:
        """Rehearse the sources on the same cases.

        If that costs calls, use only the static cases, whose scoring then replays them.
        """
        open_cases, free = OpenCases(self.run), self.is_free(*sources)
        cases = open_cases.rehearsed if free else open_cases.static
        charge = replace(self.charge, free=True) if free else self.charge  # the source can hide a call
        try:
            return [rehearsals.rehearse(source, self.run.bench, cases, charge) for source in sources]
        except NotFree:
            raise Refused(COSTS_CALLS) from None


def before_review(run: Run, parent: str, child: str, lease: Lease | None = None) -> dict[str, Any]:
    """Return a free rehearsal's result for the reviewer: `words`, and a Contrast's figures if there are any."""
    rehearser = Rehearser(run, Charge(run.account, lease, free=True))
    if not rehearser.is_free(parent, child):
        return {"words": COSTS_CALLS}
    try:
        before, after = rehearser.rehearse(parent, child)
    except Refused as refusal:
        return {"words": str(refusal)}
    if after.status == "invalid" and before.shares:
        return {"words": f"It broke down where its parent did not. {after.error}", "clearly_worse": True}
    if contrast := Contrast.of(before, after):
        return {"words": str(contrast), **asdict(contrast)}
    return {"words": f"It could not be rehearsed. {after.error or before.error}"}
