"""What a generation can see of its run, and the parent that it draws."""

import random
from collections import Counter

from django.db.models import QuerySet

from benchmarks.models import Evaluation
from evolution.models import Candidate, Generation, Run
from evolution.policies.selection import Member, choose_parent


def seen_by(run: Run, horizon: int) -> QuerySet[Generation]:
    return run.generations.filter(number__lte=horizon, state=Generation.State.DONE).order_by("number")


def leader_at(run: Run, horizon: int) -> Candidate:
    last = seen_by(run, horizon).exclude(leader=None).last()
    leader = last.leader if last else run.baseline
    assert leader is not None, "no generation begins before a seed is scored"
    return leader


def draw_parent(run: Run, number: int, horizon: int, passed_over: list[int]) -> Candidate | None:
    earlier = list(seen_by(run, horizon).values_list("parent", "passed_over"))
    spent = {*passed_over, *(pk for _, ids in earlier for pk in ids)}
    children = Counter(parent for parent, _ in earlier)
    eligible = run.candidates.filter(number__lte=horizon, retired=False, evaluation__status=Evaluation.Status.SCORED)
    candidates = {c.pk: c for c in eligible.select_related("evaluation").order_by("number", "pk") if c.pk not in spent}
    pool = [
        Member(c.pk, c.number, c.score or 0, c.evaluation.marks, children[c.pk])
        for c in candidates.values()
        if c.evaluation
    ]
    rng = random.Random(f"{run.settings.seed} {number} {len(passed_over)}")
    return candidates[choose_parent(pool, run.settings.selection, rng).id] if pool else None
