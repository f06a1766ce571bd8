"""Simulates racing and the verdict, with the product's own policies. Run: python -m perf.verdict

The noise is real: MSTAR_HOME must hold a finished run on LoCoMo, whose parents' and children's scores are paired.
"""

import random
from statistics import fmean, pstdev

from perf.harness import start_django

start_django()
from benchmarks import blocks  # noqa: E402
from benchmarks.statistics import Mark, detectable_gain, differences, gain  # noqa: E402
from evolution.models import Candidate, FinalTest  # noqa: E402
from evolution.policies import racing  # noqa: E402

RUNS, RACES = 1_000, 4_000
rng = random.Random(0)


def real_noise() -> list[float]:
    children = Candidate.objects.filter(
        run__bench__dataset__format="locomo", parent__isnull=False, evaluation__status="scored"
    )
    tests = FinalTest.objects.filter(run__bench__dataset__format="locomo", concluded=True)
    pairs = [(c.parent.evaluation, c.evaluation) for c in children] + [
        (t.baseline, t.best) for t in tests if t.baseline != t.best
    ]
    groups = [[mark.value for mark in differences(before.marks, after.marks)] for before, after in pairs]
    return [value - fmean(group) for group in groups for value in group]


def marks(count: int, shift: float, scopes: int) -> dict[int, Mark]:
    """Against a rival that scores 0 everywhere."""
    return {case: Mark(case % scopes, rng.choice(NOISE) + shift) for case in range(count)}


def stopped_at(shift: float, cases: int) -> int | None:
    child, seen = marks(cases, shift, 6), {}
    steps = blocks.plan([(case, mark.scope) for case, mark in child.items()], raced=True)
    for block in range(steps[-1].block):
        seen |= {case: child[case] for step in steps if step.block == block for case in step.cases}
        if racing.clearly_worse(ZERO, seen, looks=steps[-1].block):
            return len(seen)
    return None


def claims_a_gain(scopes: int) -> bool:
    """A whole run: 20 children that are no better, and the final test of whichever then leads."""
    leader = None
    for child in (marks(120, 0, 6) for _ in range(20)):
        if racing.challenges(leader or ZERO, child) and racing.confirmed(ZERO, marks(40, 0, 6)):
            leader = child
    return leader is not None and gain(ZERO, marks(400, 0, scopes), rng).sign > 0


if __name__ == "__main__":
    NOISE, ZERO = real_noise(), {case: Mark(0, 0.0) for case in range(400)}
    print(f"noise: {len(NOISE)} paired differences, standard deviation {pstdev(NOISE):.3f}")
    for cases in (120, 60):
        worse = fmean((stopped_at(-0.10, cases) or cases + 1) <= 60 for _ in range(RACES))
        better = fmean(stopped_at(0.03, cases) is not None for _ in range(RACES))
        print(f"of {cases} cases: 0.10 worse, stopped by case 60: {worse:.1%}; 0.03 better, ever stopped: {better:.1%}")
    for scopes in (2, 10):
        size = detectable_gain(400, scopes)
        found = fmean(gain(ZERO, marks(400, size, scopes), rng).sign > 0 for _ in range(RUNS // 2))
        print(
            f"{scopes} test scopes: false gains {fmean(claims_a_gain(scopes) for _ in range(RUNS)):.1%}; "
            f"a true {size:.3f} is found in {found:.0%}"
        )
