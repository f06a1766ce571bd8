"""Simulated canaries. Scopes differ in how easily they are pleased, and come back again and again."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from deployments import sequential

LOOK = 100


@dataclass(frozen=True)
class Traffic:
    scopes: int
    share: float = 0.5
    rated: float = 0.2  # of the recalls
    helpful: float = 0.7  # on the live version
    skew: float = 0  # a scope's traffic falls with its rank to this power
    recalls: int = 10_000


TRAFFIC = {
    "2,000 scopes": Traffic(2_000),
    "2,000 scopes, a tenth on the candidate": Traffic(2_000, share=0.1),
    "2,000 scopes, one with a fifth of the traffic": Traffic(2_000, skew=1.15),
    "100 scopes, every recall rated": Traffic(100, rated=1),
    "2,000 scopes, a tenth on the candidate, 95% unhelpful": Traffic(2_000, share=0.1, helpful=0.05),
}


@dataclass(frozen=True)
class End:
    sign: int
    recalls: int
    missed: bool  # some interval left out the true gain


def canary(traffic, gain, random, compare=sequential.compare):
    on_trial = random.random(traffic.scopes) < traffic.share
    means = traffic.helpful + gain * on_trial
    pleased = random.beta(5 * means, 5 * (1 - means))
    weights = np.arange(1.0, traffic.scopes + 1) ** -traffic.skew
    askers = random.choice(traffic.scopes, traffic.recalls, p=weights / weights.sum())
    rated, helped = random.random(traffic.recalls) < traffic.rated, random.random(traffic.recalls) < pleased[askers]
    sides, missed = {True: defaultdict(list), False: defaultdict(list)}, False
    for start in range(0, traffic.recalls, LOOK):
        new = start + np.flatnonzero(rated[start : start + LOOK])
        for scope, rating in zip(askers[new].tolist(), helped[new].tolist(), strict=True):
            sides[on_trial[scope]][scope].append(rating)
        if found := compare(sides[True].values(), sides[False].values()):
            missed |= not found.low <= gain <= found.high
            if found.sign:
                return End(found.sign, start + LOOK, missed)
    return End(0, traffic.recalls, missed)
