"""Simulates races, confirmations, whole searches and verdicts, with the product's policies.

Run: python -m perf.verdict [PART ...] [--times N] [--seed N] [--pool N].
The policies were tuned with seed 0. perf/simulation.py says how the programs are made.
"""

import argparse
import math
import os
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from statistics import fmean, stdev

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "mstar_site.settings"
django.setup()
from benchmarks import claims  # noqa: E402
from benchmarks.claims import Scores  # noqa: E402
from benchmarks.statistics import detectable_gain  # noqa: E402
from evolution.policies.racing import challenges  # noqa: E402
from perf.simulation import MANY, WORTH, Program, Search, Setting, World  # noqa: E402

LEVELS = {
    "preset": ("quick", "default"),
    "scopes": (1, 2, 3, 6),
    "spread": (0.0, 0.05, 0.10),
    "share": (0.03, 0.20, 0.60),
}
CHILDREN = 20
Figures = Iterator[tuple[str, float]]


def races(setting: Setting, seed: list[int]) -> Figures:
    """How often a child that is 0.03 better over all scopes is stopped, of 20 in each trial."""
    world = World(setting, seed)
    leader = world.seed_program()
    children = [world.patch(leader, 0.03) for _ in range(CHILDREN)]
    search = Search(world, leader)
    yield "stopped", fmean(not search.race(child) for child in children)


def savings(setting: Setting, seed: list[int]) -> Figures:
    """The share of the static cases that is scored, for a child 0.10 or 0.30 worse."""
    world = World(setting, seed)
    leader = world.seed_program()
    for effect in (-0.10, -0.30):
        child = world.patch(leader, effect)
        search = Search(world, leader)
        search.race(child)
        yield f"{effect:.2f}", search.raced / len(world.static)


def leads(setting: Setting, seed: list[int]) -> Figures:
    """How often a child takes the lead that is equal, or 0.10 better, on the run's scopes."""
    world = World(setting, seed)
    leader = world.seed_program()
    for words, effect in (("equal", 0.0), ("+0.10", 0.10)):
        child = world.patch(leader, effect, exactly_here=True)
        search = Search(world, leader)
        if search.race(child):
            search.confirm()
        yield words, search.leader != 0


def searches(setting: Setting, seed: list[int]) -> Figures:
    """The final pick's true score on new scopes and its own, the cases paid for, and false gains that are proven."""
    world = World(setting, seed)
    baseline = world.seed_program()
    search = Search(world, baseline)
    best = search.run(random.Random(str(seed)))
    no_better_here = world.truth(best, here=True) <= world.truth(baseline, here=True)
    no_better = world.truth(best) <= world.truth(baseline)
    yield "pick", world.truth(best)
    yield "pick here", world.truth(best, here=True)
    yield "calls", len(search.paid)
    yield "false here", no_better_here and proven(world, baseline, best, world.own_test)
    yield "false new", no_better and proven(world, baseline, best, world.wide_test)


def verdicts(setting: Setting, seed: list[int]) -> Figures:
    """The worst case, a pick that is exactly no better: proven on these scopes, and proven to generalise."""
    world = World(setting, seed)
    baseline = world.seed_program()
    yield "false here", proven(world, baseline, world.patch(baseline, 0, exactly_here=True), world.own_test)
    yield "false new", proven(world, baseline, world.patch(baseline, 0), world.wide_test)


def power(setting: Setting, seed: list[int]) -> Figures:
    """How often a gain is proven that has the size which the form names, where each case is right or wrong."""
    world = World(setting, seed)
    world.worth[:] = 1  # so the effects that patches are given must be scaled by WORTH
    baseline = world.seed_program()
    here = world.patch(baseline, WORTH * detectable_gain(len(world.own_test), setting.scopes), exactly_here=True)
    anywhere = world.patch(baseline, WORTH * detectable_gain(len(world.wide_test), MANY))
    yield "found here", proven(world, baseline, here, world.own_test)
    yield "found new", proven(world, baseline, anywhere, world.wide_test)


def proven(world: World, baseline: Program, best: Program, cases: list[int]) -> bool:
    before, after = world.marks(baseline, cases), world.marks(best, cases)
    return challenges(before, after) and claims.gain(Scores(before), Scores(after)).sign > 0


def report(part: Callable[[Setting, list[int]], Figures], trials: int, seed: int, pool: float) -> None:
    """A row for each setting, then for each level of each factor, and then for all."""
    rows = defaultdict(lambda: defaultdict(list))
    settings = [Setting(*levels, pool) for levels in product(*LEVELS.values())]
    names = [" ".join(map(str, levels)) for levels in product(*LEVELS.values())]
    for (number, setting), trial in product(enumerate(settings), range(trials)):
        groups = [names[number], "all", *(f"{factor} {getattr(setting, factor)}" for factor in LEVELS)]
        for (figure, value), group in product(part(setting, [seed, number, trial]), groups):
            rows[group][figure].append(float(value))
    means = {group: [fmean(values) for values in figures.values()] for group, figures in rows.items()}
    means["highest setting"] = [max(column) for column in zip(*(means[name] for name in names), strict=True)]
    means["standard error of all"] = [stdev(values) / math.sqrt(len(values)) for values in rows["all"].values()]
    factors = [f"{factor} {level}" for factor, levels in LEVELS.items() for level in levels]
    print(f"\n{part.__doc__} {trials} trials a setting.")
    print(f"{' '.join(LEVELS):<27}", *(f"{figure:>10}" for figure in rows["all"]), sep="  ")
    for group in [*names, *factors, "highest setting", "all", "standard error of all"]:
        cells = (f"{mean:>{max(10, len(figure))}.3f}" for figure, mean in zip(rows["all"], means[group], strict=True))
        print(f"{group:<27}", *cells, sep="  ")


TRIALS = {races: 20, savings: 15, leads: 25, searches: 6, verdicts: 20, power: 3}

if __name__ == "__main__":
    parts = {part.__name__: part for part in TRIALS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--times", type=float, default=1, help="multiplies the trials")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pool", type=float, default=Setting.pool, help="the confirmation cases, in draws")
    asked = parser.parse_args()
    for chosen in map(parts.__getitem__, asked.parts or parts):
        report(chosen, math.ceil(TRIALS[chosen] * asked.times), asked.seed, asked.pool)
