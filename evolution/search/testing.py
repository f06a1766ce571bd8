"""The final test: the one time that a run opens the sealed cases."""

from dataclasses import asdict

from benchmarks.data import exposure, sampling
from benchmarks.evaluation import evaluations
from benchmarks.models import Evaluation
from evolution.models import Candidate, FinalTest, Run
from evolution.search import timeline, verdicts
from evolution.search.cases import Cases
from evolution.search.pool import best_seed, finalist
from mstar_runtime.text import counted
from programs import catalogue
from programs.models import Program
from programs.stages import touched_stages
from providers.models import Account
from workers import jobs


def advance(run: Run) -> bool:
    """Move the final test on, and return whether the verdict is in."""
    test = run.tests.order_by("pk").last()
    if test is None or test.concluded:
        if _evidence_is_coming(run):
            return False
        seed, best = _best_seed(run), _choose(run)
        if test is None or not _covers(test, seed, best):
            test = _begin(run, seed.program, best.program)
    if test.concluded or any(each.under_way for each in test.evaluations):
        return test.concluded
    if unmeasured := [e for e in (test.baseline, test.best) if e.status == Evaluation.Status.NOT_MEASURED]:
        jobs.pause(run.lane, f"The final test could not be measured. {unmeasured[0].error}")
        test.delete()
        return False
    if not (test.same_instructions or test.reworded) and test.baseline.scored and test.best.scored:
        _split_the_gain(test)
        return advance(run)
    found = None if any(map(evaluations.retrying, test.evaluations)) else test.gain
    test.stored_gain, test.concluded = found and asdict(found), True
    test.save()
    timeline.note(run, verdicts.sentence(test), link=f"{run.get_absolute_url()}verdict/")
    return True


def _split_the_gain(test: FinalTest) -> None:
    """Ask the baseline under the best program's instructions, if they differ. It comes last, to replay the recalls."""
    run, baseline, best = test.run, test.baseline.program, test.best.program
    plain = catalogue.builtin_sources()[catalogue.NO_MEMORY]  # an outside memory has the same instructions
    test.same_instructions = "answer" not in touched_stages(baseline.source or plain, best.source)
    if not test.same_instructions:
        cases = [case for step in test.baseline.steps.order_by("pk") for case in step.cases]
        test.reworded = evaluations.begin(baseline, run.test_bench, cases, run.account, "reworded", instructed_by=best)
        timeline.note(run, f"{baseline} is asked again under the instructions of {best}, to tell recall from wording.")
    test.save()


def note_retry(run: Run) -> None:
    """Note on the timeline that a retry of lost cases is done, once it is."""
    if not run.retrying or evaluations.any_retrying(run.account.evaluations.all()):
        return
    run.retrying, test = False, run.last_test
    left = sum(map(len, run.account.evaluations.filter(summary__retried=True).values_list("lost", flat=True)))
    verdict = f" The verdict is now: {verdicts.sentence(test)}" if test else ""
    link = run.get_absolute_url() + ("verdict/" if test else "")
    timeline.note(run, f"The retry is done. Cases still lost: {left}.{verdict}", link=link)
    run.save(update_fields=["retrying"])


def abandon(run: Run) -> None:
    for test in run.tests.filter(concluded=False):
        for evaluation in test.evaluations:
            evaluations.stop(evaluation, "The final test was called off.")
        test.delete()


def untested(run: Run) -> Candidate | None:
    """Return a finished run's best program, if new evidence has changed it or the best seed since the test."""
    if (test := run.verdict) is None:
        return None
    best, seed = finalist(run), best_seed(run)
    return None if _covers(test, seed, best) else best


def _covers(test: FinalTest, seed: Candidate | None, best: Candidate) -> bool:
    """Say whether the test was of this seed and best program. Against a named baseline, any seed will do."""
    same_rival = test.seed_id is not None or seed is None or seed.program_id == test.baseline.program_id
    return same_rival and best.program_id == test.best.program_id


def _evidence_is_coming(run: Run) -> bool:
    """Say whether the rest of a child's cases, or its lost ones, are still being scored."""
    searched = run.account.evaluations.filter(purpose__in=["static", "confirmation"])
    return searched.filter(status=Evaluation.Status.RUNNING).exists() or evaluations.any_retrying(searched)


def _best_seed(run: Run) -> Candidate:
    """Choose the best seed again, since a retry of lost cases may have changed it."""
    best = best_seed(run) or run.baseline
    assert best is not None
    if best != run.baseline:
        timeline.note(run, f"The best seed is now {best}, with {best.score:.3f}.", link=best.get_absolute_url())
    run.baseline = best
    return best


def _choose(run: Run) -> Candidate:
    best, leader = finalist(run), run.leader
    if leader and best != leader:
        why = f"{leader} is retired" if leader.retired else f"on all the run's evidence it is ahead of {leader}"
        timeline.note(run, f"{best} is the best program: {why}.", link=best.get_absolute_url())
    run.leader = best
    return best


def _begin(run: Run, seed: Program, best: Program) -> FinalTest:
    baseline = run.against or seed
    Account.objects.filter(pk=run.account_id).update(held_cost=0, held_calls=0)
    dataset, floor = run.test_bench.dataset, catalogue.builtin(run.team, catalogue.NO_MEMORY)
    planned = Cases.from_json(run.cases).test
    spare = sampling.take(dataset, "test")  # in place of planned ones that have been open
    cases = exposure.unseen(dataset, list(dict.fromkeys([*planned, *spare])))[: len(planned)]
    known = [catalogue.builtin(run.team, name) for name in run.settings.references.split(",") if name]
    begun = {
        p: evaluations.begin(p, run.test_bench, cases, run.account, "test")
        for p in dict.fromkeys([baseline, best, floor, seed, *known])
    }
    uses = sampling.open_test(dataset, f"The final test of {run}", run.author, cases)
    timeline.note(run, f"The final test begins, on {counted(len(cases), 'unseen question')}.")
    test = FinalTest.objects.create(
        run=run,
        baseline=begun[baseline],
        best=begun[best],
        floor=begun[floor],
        seed=begun[seed] if run.against else None,
        uses=uses,
        left_out=len({*planned} - {*cases}),
    )
    test.references.set(begun[program] for program in known if program not in (baseline, seed, best))
    return test
