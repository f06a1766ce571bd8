"""Made-up programs whose true scores are known, and searches over them. No model is called.

A program gets each case right or wrong. Half of the cases are worth 1 and the rest 0.1 to 1, like a token F1. A patch
flips some cases each way: `share` of them, or as many more as its effect on a scope needs. It changes the context of
those and of some others. As in a run, a case is paid for once for each context.
"""

import math
import random
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from benchmarks.claims import Scores
from benchmarks.evaluation import blocks
from benchmarks.statistics import Mark
from evolution.policies import confirmation, final_pick, racing
from evolution.policies.confirmation import Decision
from evolution.policies.evidence import Evidence
from evolution.policies.selection import Member, choose_parent
from evolution.settings import PRESETS

WORTH = 0.775  # of the mean case
SCOPES = 300  # in the world: the run's own come first, and the rest stand for new ones
IDLE = 2  # a patch also changes the context of this many times `share` of the cases, to no effect
MANY = 10  # test scopes, from which a verdict generalises


@dataclass(frozen=True)
class Setting:
    preset: str
    scopes: int
    spread: float  # of a patch's effect, between scopes
    share: float  # of the cases, whose score a patch changes
    pool: float = 1.5  # the confirmation cases, as a multiple of the preset's draw


@dataclass(frozen=True, eq=False)
class Program:
    chances: np.ndarray  # of getting a case right, in each scope
    right: np.ndarray  # for each case
    contexts: np.ndarray  # a number for what the agent is shown, for each case


class World:
    """Cases are numbered: static, confirmation, a test on the run's own scopes, and a test on MANY others."""

    def __init__(self, setting: Setting, seed: list[int]) -> None:
        self.setting, self.settings, self.rng = setting, PRESETS[setting.preset], np.random.default_rng(seed)
        self.context_rng = np.random.default_rng([*seed, 1])
        sizes = [
            self.settings.static,
            int(self.settings.confirm * setting.pool),
            self.settings.test,
            self.settings.test,
        ]
        ends = np.cumsum([0, *sizes]).tolist()
        self.static, self.confirm, self.own_test, self.wide_test = (list(range(*ends[n : n + 2])) for n in range(4))
        cases = np.arange(ends[-1])
        self.scope = np.where(cases < ends[3], cases % setting.scopes, setting.scopes + cases % MANY)
        self.worth = np.where(self.rng.random(len(cases)) < 0.5, 1.0, self.rng.uniform(0.1, 1, len(cases)))
        steps = blocks.plan([(case, case % setting.scopes) for case in self.static], raced=True)
        self.blocks = [[c for s in steps if s.block == n for c in s.cases] for n in range(steps[-1].block + 1)]

    def seed_program(self) -> Program:
        chances = self.rng.uniform(0.35, 0.55, SCOPES)
        return Program(chances, self.rng.random(len(self.scope)) < chances[self.scope], np.zeros(len(self.scope)))

    def patch(self, parent: Program, effect: float, *, exactly_here: bool = False) -> Program:
        """`effect` is the mean over all scopes, or with `exactly_here` over the run's own."""
        by_scope = self.rng.normal(0, self.setting.spread, SCOPES)
        by_scope += effect - exactly_here * by_scope[: self.setting.scopes].mean()
        before = parent.chances
        after = np.clip(before + by_scope / WORTH, 0.01, 0.99)
        room = np.minimum(np.minimum(before, after), 1 - np.maximum(before, after))
        both_ways = np.clip((self.setting.share - abs(after - before)) / 2, 0, room)
        fixed = (both_ways + np.maximum(after - before, 0)) / (1 - before)
        broken = (both_ways + np.maximum(before - after, 0)) / before
        flips = self.rng.random(len(self.scope)) < np.where(parent.right, broken[self.scope], fixed[self.scope])
        shown = self.context_rng.random(len(self.scope))
        changed = flips | (shown < IDLE * self.setting.share)
        return Program(after, parent.right ^ flips, np.where(changed, shown, parent.contexts))

    def any_effect(self) -> float:
        """One patch in ten breaks the program. The rest do slight harm on average, and wider ones vary more."""
        broken, luck = self.rng.random() < 0.1, self.rng.normal(-0.25, 1)
        return -0.2 if broken else luck * 0.1 * math.sqrt(self.setting.share)

    def marks(self, program: Program, cases: list[int]) -> dict[int, Mark]:
        values = (program.right[cases] * self.worth[cases]).tolist()
        return dict(zip(cases, map(Mark, self.scope[cases].tolist(), values), strict=True))

    def truth(self, program: Program, *, here: bool = False) -> float:
        """On new scopes, or on the run's own."""
        own = self.setting.scopes
        return WORTH * float((program.chances[:own] if here else program.chances[own + MANY :]).mean())


class Search:
    """The product's policies, in the order in which evolution/search asks them."""

    def __init__(self, world: World, seed: Program) -> None:
        self.world, self.programs, self.parents = world, [seed], [None]
        self.leader, self.raced, self.draws, self.paid = 0, 0, 0, set()
        self.static, self.fresh = [self.score(seed, world.static)], [{}]

    def run(self, rng: random.Random) -> Program:
        children, scores = Counter(), []
        for _ in range(self.world.settings.generations):
            scores += [fmean(mark.value for mark in marks.values()) for marks in self.static[len(scores) :]]
            pool = [Member(n, n, score, self.static[n], children[n]) for n, score in enumerate(scores)]
            parent = choose_parent(pool, self.world.settings.selection, rng).id
            children[parent] += 1
            if self.race(self.world.patch(self.programs[parent], self.world.any_effect()), parent):
                self.confirm()
        self.play_off()
        return self.programs[self.ranking()[0]]

    def race(self, child: Program, parent: int = 0) -> bool:
        """Whether it was scored in full, and so joined the pool."""
        seen, looks = {}, len(self.world.blocks) - 1
        for number, block in enumerate(self.world.blocks):
            seen |= self.score(child, block)
            self.raced += len(block)
            if number < looks and racing.stops(Scores(self.static[self.leader]), Scores(seen), looks):
                return False
        self.programs.append(child)
        self.parents.append(parent)
        self.static.append(seen)
        self.fresh.append({})
        return True

    def confirm(self) -> None:
        child, draws = len(self.programs) - 1, 0
        while True:
            cases = self.next_draw(child)
            theirs, ours = self.evidence(self.leader), self.evidence(child)
            decision = confirmation.decide(theirs, ours, draws=draws, cases_left=bool(cases))
            if decision != Decision.DRAW:
                self.leader = child if decision == Decision.LEADS else self.leader
                return
            self.draw(cases, self.leader, child)
            draws += 1

    def play_off(self) -> None:
        for _ in range(confirmation.play_off_draws(self.draws)):
            top = self.ranking()[:2]
            if len(top) < 2 or not confirmation.too_close(*map(self.evidence, top)):
                return
            self.draw(self.next_draw(*top), *top)

    def ranking(self) -> list[int]:
        return final_pick.ranking([final_pick.Entrant(n, p, self.evidence(n)) for n, p in enumerate(self.parents)], 0)

    def evidence(self, number: int) -> Evidence:
        return Evidence(Scores(self.static[number]), Scores(self.fresh[number]))

    def next_draw(self, *numbers: int) -> list[int]:
        return confirmation.next_draw(self.world.confirm, self.world.settings.confirm, *map(self.evidence, numbers))

    def draw(self, cases: list[int], *numbers: int) -> None:
        self.draws += 1
        for number in numbers:
            self.fresh[number] |= self.score(self.programs[number], cases)

    def score(self, program: Program, cases: list[int]) -> dict[int, Mark]:
        self.paid.update(zip(cases, program.contexts[cases].tolist(), strict=True))
        return self.world.marks(program, cases)
