"""Fits a program's weights to the evidence of some cases, and checks the fit on cases that it has not seen.

One rehearsal records the program's rankings. Each part of the cases is then rehearsed with weights fitted on the rest.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.evaluation import rehearsals
from benchmarks.evaluation.fitting import Example, fit
from benchmarks.evaluation.rehearsals import Rehearsed
from benchmarks.models import Bench, Case
from mstar_runtime.sandbox.trust import variant_of
from programs.weights import weights_of, with_weights
from providers.billing.ledger import Charge
from teams.errors import Refused

FOLDS = 4
REHEARSALS = 2  # of each case
NO_WEIGHTS = (
    "The program has no weights to fit. Have `read` call `toolkit.rank(candidates, WEIGHTS)`, "
    'with a module-level dict of plain numbers, such as WEIGHTS = {"keywords": 1.0}.'
)
NO_EXAMPLES = (
    "Fewer than 2 cases had a ranking in which only some candidates show the evidence, so there is nothing to fit. "
    "Give `toolkit.rank` the candidates' own texts, and a module-level dict itself as the weights."
)


@dataclass(frozen=True)
class Tuned:
    source: str  # unchanged, unless the fit won
    before: Rehearsed
    after: Rehearsed  # each case under weights that were fitted without it
    scopes: int

    @property
    def won(self) -> bool:
        return _wins(self.before, self.after)

    def __str__(self) -> str:
        before, after = self.before, self.after
        held_out = f"Each of {self.scopes:,} scopes was read with weights fitted on other scopes."
        if self.scopes == 1:
            held_out = "There is one scope, so each case was read with weights fitted on other cases of that scope."
        return (
            f"Fitted weights show {after.shown:.1%} of the evidence of {len(before.shares):,} cases, "
            f"against {before.shown:.1%}, in {after.chars:,.0f} characters, against {before.chars:,.0f}. {held_out}"
            f"{'' if self.won else ' That is no clear gain, so the weights stay as they are.'}"
        )


def tune(source: str, bench: Bench, cases: Sequence[int], charge: Charge) -> Tuned:
    """Return the program with fitted weights, or as it is if they do not win on held-out cases."""
    if not (present := weights_of(source)):
        raise Refused(NO_WEIGHTS)
    recorded: list[Example] = []
    if (before := rehearsals.rehearse(source, bench, cases, charge, examples=recorded)).shown is None:
        raise Refused(f"The program cannot be tuned. {before.error}")
    examples = sorted((each for each in recorded if each.weights in present), key=lambda each: each.case)
    if len({each.case for each in examples}) < 2:
        raise Refused(NO_EXAMPLES + before.crashes_in_words)

    def fitted_without(held_out: set[int]) -> str:
        rest = [each for each in examples if each.case not in held_out]
        weights = {name: fit([each for each in rest if each.weights == name], old) for name, old in present.items()}
        return with_weights(source, weights)

    scopes = _by_scope([case for case in cases if case in before.shares])
    groups = scopes if len(scopes) > 1 else [[case] for case in scopes[0]]
    shares, chars = dict[int, float](), 0.0
    for number in range(min(FOLDS, len(groups))):
        fold = [case for group in groups[number::FOLDS] for case in group]
        with variant_of(source, tried := fitted_without(set(fold))):
            found = rehearsals.rehearse(tried, bench, fold, charge)
        shares |= {case: found.shares.get(case, 0.0) for case in fold}
        chars += found.chars * len(fold)
    after = Rehearsed(shares, chars / len(shares))
    return Tuned(fitted_without(set()) if _wins(before, after) else source, before, after, len(scopes))


def _by_scope(cases: list[int]) -> list[list[int]]:
    """Group the cases, the largest scope first, so that dealing them out gives parts of like size."""
    scope_of, groups = dict(Case.objects.filter(pk__in=cases).values_list("pk", "scope")), defaultdict(list)
    for case in cases:
        groups[scope_of[case]].append(case)
    return sorted(groups.values(), key=len, reverse=True)


def _wins(before: Rehearsed, after: Rehearsed) -> bool:
    """Tell whether the gain is more than one standard error of a change that makes no difference."""
    gaps = after.gaps(before).values()
    return sum(gaps) > math.hypot(*gaps)
