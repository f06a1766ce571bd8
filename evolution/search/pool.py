"""What a generation can see of its run, the parent that it draws, and the program that goes to the final test."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from benchmarks.claims import Scores
from benchmarks.models import Evaluation
from evolution.models import Candidate, Generation, Run
from evolution.policies import merging
from evolution.policies.evidence import Evidence
from evolution.policies.final_pick import Entrant, ranking
from evolution.policies.selection import Member, choose_parent
from evolution.search import budgets


def seen_by(run: Run, horizon: int) -> QuerySet[Generation]:
    return run.generations.filter(number__lte=horizon, state=Generation.State.DONE).order_by("number")


def leader_at(run: Run, horizon: int) -> Candidate:
    """Return the last leader up to the horizon that is not retired, or else the baseline."""
    last = seen_by(run, horizon).filter(leader__retired=False).last()
    leader = last.leader if last else run.baseline
    assert leader is not None, "no generation begins before a seed is scored"
    return leader


def draw_parent(run: Run, number: int, horizon: int, passed_over: list[int]) -> Candidate | None:
    earlier = list(seen_by(run, horizon).values_list(Coalesce("child__parent", "parent"), "passed_over"))
    spent = {*passed_over, *(pk for _, ids in earlier for pk in ids)}
    children = Counter(parent for parent, _ in earlier)
    eligible = run.candidates.filter(number__lte=horizon, retired=False, evaluation__status=Evaluation.Status.SCORED)
    candidates = {c.pk: c for c in eligible.select_related("evaluation").order_by("number", "pk") if c.pk not in spent}
    pool = [member(candidate, children[pk]) for pk, candidate in candidates.items()]
    rng = random.Random(f"{run.settings.seed} {number} {len(passed_over)}")
    return candidates[choose_parent(pool, run.settings.selection, rng).id] if pool else None


def draw_partner(run: Run, parent: Candidate, number: int, horizon: int) -> Candidate | None:
    """Return a program of another branch that wins on other cases, and was not merged with this parent before."""
    if not run.settings.merging or run.reflector == Run.Reflector.RULES or number % merging.EVERY:
        return None
    pool = run.candidates.filter(number__lte=horizon, retired=False, evaluation__status=Evaluation.Status.SCORED)
    merged = {frozenset(pair) for pair in seen_by(run, horizon).values_list("parent", "partner")}
    parents = dict(run.candidates.values_list("pk", "parent"))
    others = {
        each.pk: each
        for each in pool.select_related("evaluation").order_by("number", "pk")
        if {parent.pk, each.pk} not in merged
        and each.pk not in lineage_of(parent.pk, parents)
        and parent.pk not in lineage_of(each.pk, parents)
    }
    chosen = merging.choose_partner(member(parent), [member(each) for each in others.values()])
    return others[chosen.id] if chosen else None


def lineage_of(candidate: int | None, parents: Mapping[int, int | None]) -> set[int]:
    """Return the ids of a candidate and its ancestors."""
    lineage = set()
    while candidate:
        lineage.add(candidate)
        candidate = parents[candidate]
    return lineage


def affordable(run: Run, candidates: Iterable[Candidate]) -> list[Candidate]:
    return [each for each in candidates if not budgets.excess(each, run.settings.budgets)]


def member(candidate: Candidate, children: int = 0) -> Member:
    """Return a candidate as selection sees it, with zeros for its lost cases."""
    static = static_of(candidate)
    return Member(candidate.pk, candidate.number, static.assured, static.scores.zeroed, children)


def best_on_static(candidates: Iterable[Candidate]) -> Candidate:
    """Return the candidate with the best static score. A tie goes to the first."""
    return max(candidates, key=lambda candidate: round(static_of(candidate).assured, 12))


def best_seed(run: Run) -> Candidate | None:
    seeds = run.candidates.filter(number=0, evaluation__status=Evaluation.Status.SCORED).select_related("evaluation")
    scored = list(seeds.order_by("pk"))
    return best_on_static(affordable(run, scored) or scored) if scored else None


def finalist(run: Run) -> Candidate:
    """Choose the program to test, on all that the run has measured and with no call. It need not be the leader."""
    return ranked(run)[0]


def ranked(run: Run) -> list[Candidate]:
    """Return the programs that may be tested, best first. The paper's way has only the best."""
    assert run.baseline is not None, "no program is tested before a seed is scored"
    scored = run.candidates.filter(evaluation__status=Evaluation.Status.SCORED).select_related("evaluation", "program")
    candidates = {candidate.pk: candidate for candidate in scored.order_by("number", "pk")}
    if run.baseline.pk not in candidates:
        return [run.baseline]
    tried = list(confirmations(run))
    broken = {each.program_id for each in tried if each.status == Evaluation.Status.INVALID}
    running = (c for c in candidates.values() if c != run.baseline and not c.retired and c.program_id not in broken)
    if not (allowed := affordable(run, [candidates[run.baseline.pk], *running])):
        return [run.baseline]
    if run.settings.paper:
        return [best_on_static(allowed)]
    entrants = [Entrant(pk, c.parent_id, evidence_of(c, tried), eligible=c in allowed) for pk, c in candidates.items()]
    return [candidates[pk] for pk in ranking(entrants, allowed[0].pk)]


def confirmations(run: Run) -> QuerySet[Evaluation]:
    """Return the run's confirmations, two for each draw. A generation's own row names only its last draw."""
    return run.account.evaluations.filter(purpose="confirmation").order_by("pk")


def evidence_of(candidate: Candidate, tried: Iterable[Evaluation]) -> Evidence:
    fresh = Scores({})
    for evaluation in (each for each in tried if each.program_id == candidate.program_id):
        fresh |= evaluation.scores
    return Evidence(static_of(candidate).scores, fresh)


def static_of(candidate: Candidate) -> Evaluation:
    assert candidate.evaluation is not None
    return candidate.evaluation
