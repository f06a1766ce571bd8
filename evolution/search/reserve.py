"""Holds back enough of a run's cap for its final test."""

from django.db.models import Q

from benchmarks.models import Evaluation
from evolution.models import Candidate, Run
from evolution.search.cases import Cases
from evolution.search.estimates import Load, least_for_a_verdict
from evolution.search.pool import finalist
from evolution.search.usage import PastUsage
from providers.models import Account


def hold_back(run: Run) -> None:
    """Keep enough of the cap for the final test. A cap too small to reach the test has nothing to keep it for.

    Where a reserve that was held no longer fits, it stays. The run then pauses, and keeps the most for its test.
    """
    account, cases = Account.objects.get(pk=run.account_id), Cases.from_json(run.cases)
    if (account.max_cost is None and account.max_calls is None) or run.in_final_test:
        return
    seen, seeds = PastUsage.by_account(account), [run.baseline] if run.baseline else list(run.candidates.all())
    need, least = least_for_a_verdict(
        Load(run.test_bench, cases.test, seen),
        Load(run.bench, cases.static, seen),
        [each.program.source for each in seeds],
        [each.program.source for each in seeds if not each.scored],
        run.settings,
        children=[each.program.source for each in _contenders(run)],
        baseline=run.against,
    )
    calls = account.max_calls is not None and (account.held_calls or account.calls + least.calls <= account.max_calls)
    cost = account.max_cost is not None and (account.held_cost or account.cost + (least.cost or 0) <= account.max_cost)
    Account.objects.filter(pk=account.pk).update(
        held_calls=need.calls if calls else 0, held_cost=need.cost if cost else 0
    )


def _contenders(run: Run) -> set[Candidate]:
    """Return the best program so far, and the children that are yet to be scored."""
    unscored = Q(evaluation=None) | Q(evaluation__status__in=[Evaluation.Status.RUNNING, Evaluation.Status.HELD])
    return {finalist(run), *run.candidates.filter(unscored)} if run.baseline else set()
