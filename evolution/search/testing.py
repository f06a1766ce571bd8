"""The final test: the one time that a run opens the sealed cases."""

from dataclasses import asdict

from benchmarks import evaluations, sampling
from benchmarks.models import Evaluation
from evolution import timeline
from evolution.cases import Cases
from evolution.models import FinalTest, Run
from evolution.verdicts import sentence
from programs import catalogue
from programs.models import Program
from providers.models import Account
from workers import jobs


def advance(run: Run) -> bool:
    """Whether the verdict is in."""
    assert run.leader is not None
    assert run.baseline is not None
    test = run.tests.order_by("pk").last()
    if test is None or test.best.program_id != run.leader.program_id:
        test = _begin(run, run.baseline.program, run.leader.program)
    if test.concluded or any(each.under_way for each in test.evaluations):
        return test.concluded
    if unmeasured := [e for e in (test.baseline, test.best) if e.status == Evaluation.Status.NOT_MEASURED]:
        jobs.pause(run.lane, f"The final test could not be measured. {unmeasured[0].error}")
        test.delete()
        return False
    found = test.best.gain_over(test.baseline) if test.best.scored and test.baseline.scored else None
    test.stored_gain, test.concluded = found and asdict(found), True
    test.save()
    timeline.note(run, sentence(test), link=f"{run.get_absolute_url()}verdict/")
    return True


def abandon(run: Run) -> None:
    for test in run.tests.filter(concluded=False):
        for evaluation in test.evaluations:
            evaluations.stop(evaluation, "The final test was called off.")
        test.delete()


def _begin(run: Run, baseline: Program, best: Program) -> FinalTest:
    Account.objects.filter(pk=run.account_id).update(held_cost=0, held_calls=0)
    cases, floor = Cases.from_json(run.cases).test, catalogue.builtin(run.team, catalogue.NO_MEMORY)
    begun = {
        p: evaluations.begin(p, run.test_bench, cases, run.account, "test")
        for p in dict.fromkeys([baseline, best, floor])
    }
    uses = sampling.open_test(run.bench.dataset, f"The final test of {run}", run.author)
    timeline.note(run, f"The final test begins, on {len(cases)} sealed cases.")
    return FinalTest.objects.create(run=run, baseline=begun[baseline], best=begun[best], floor=begun[floor], uses=uses)
