"""What separates a program from its baseline: the patches, and a case that they fixed and one that they broke."""

from collections.abc import Collection
from dataclasses import dataclass

from benchmarks.models import CaseResult, Evaluation
from evolution.models import FinalTest, Patch, Run
from evolution.views import shifts
from programs.models import Program
from programs.publishing import lineage


@dataclass(frozen=True)
class AppliedPatch:
    name: str
    title: str
    diagnosis: str
    stages: list[str]
    score: float | None  # on the run's static cases
    approver: str
    author: str  # where a person wrote or edited it
    link: str


@dataclass(frozen=True)
class Changes:
    origin: str
    from_baseline: bool
    steps: list[AppliedPatch]


@dataclass(frozen=True)
class MovedCases:
    verb: str
    count: int
    results: list[CaseResult]  # the baseline's and the best program's; empty where no case moved that way


@dataclass(frozen=True)
class Examples:
    sealed: bool
    pairs: list[MovedCases]


def between(
    baseline: Program | None, program: Program, run: Run | None = None, hidden: Collection[str] = ()
) -> Changes:
    """Return the patches from the baseline to the program, or from its own seed if it has another origin.

    A patch that was written on one of the `hidden` datasets is given by its title alone.
    """
    members = lineage(program)
    origin, *members = members[members.index(baseline) if baseline and baseline in members else 0 :]
    approved = Patch.objects.filter(generation__child__program__in=members, status=Patch.Status.APPROVED)
    approved = approved.exclude(generation__run__bench__dataset__name__in=hidden)
    rows = approved.order_by("-pk").values_list(
        "generation__child__program", "pk", "diagnosis", "stages", "edited_source"
    )
    patches = {member: (pk, "" if edit else diagnosis, stages) for member, pk, diagnosis, stages, edit in rows}
    scored = run.candidates.filter(evaluation__status=Evaluation.Status.SCORED) if run else None
    scores = {} if scored is None else dict(scored.values_list("program", "evaluation__score"))

    def change(member: Program) -> AppliedPatch:
        patch, diagnosis, stages = patches.get(member.pk, (None, "", []))
        link = (Patch(pk=patch) if patch else member).get_absolute_url()
        author = str(member.author or "")
        return AppliedPatch(
            member.name, member.title, diagnosis, stages, scores.get(member.pk), member.approver, author, link
        )

    return Changes(origin.name, baseline in (None, origin), [change(member) for member in members])


def on_test_cases(test: FinalTest) -> Examples | None:
    return _examples(test.baseline, test.best, sealed=True)


def on_open_cases(test: FinalTest) -> Examples | None:
    before, after = (
        Evaluation.objects.filter(candidate__run=test.run_id, program=each.program_id).first()
        for each in (test.baseline, test.best)
    )
    return _examples(before, after, sealed=False) if before and after else None


def _examples(before: Evaluation, after: Evaluation, *, sealed: bool) -> Examples | None:
    if before == after or not (before.scored and after.scored):
        return None
    old, new = before.marks, after.marks

    def example(verb: str, cases: list[int]) -> MovedCases:
        furthest = max(cases, key=lambda case: abs(new[case].value - old[case].value), default=0)
        results = CaseResult.objects.filter(case=furthest, case__sealed=sealed).defer("trace")
        related = results.select_related("case", "evaluation__program")
        pair = [one for each in (before, after) for one in related.filter(evaluation=each)]
        return MovedCases(verb, len(cases), pair)

    fixed, broken = shifts.moved(before, after)
    return Examples(sealed, [example("Fixed", fixed), example("Broken", broken)])
