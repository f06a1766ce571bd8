"""A final test, in words."""

from collections.abc import Mapping

from benchmarks.evaluation import losses, summary
from benchmarks.models import Evaluation
from benchmarks.statistics import Interval
from evolution.models import FinalTest
from evolution.search import budgets
from mstar_runtime.text import counted
from providers.billing.ledger import dollars


def baseline_name(test: FinalTest) -> str:
    """Name the baseline, with its version if it was named and was published when the run began."""
    program = test.baseline.program
    version = test.seed_id and program.versions.filter(created_at__lte=test.run.created_at).order_by("pk").last()
    return f"{version} ({program})" if version else str(program)


def sentence(test: FinalTest) -> str:
    """Give the whole verdict. It holds no program's title, which a model wrote, so that a public report may show it."""
    return " ".join(filter(None, [answer(test), reasons(test)]))


def answer(test: FinalTest) -> str:
    """Say whether the new memory is better, and how the two did."""
    best, gain = test.best, test.gain
    new = f"new memory ({best.program})"
    old = f"the {'baseline' if test.seed_id else 'starting memory'}, {baseline_name(test)}"
    if gain is None:
        if best.scored and test.baseline.scored:
            return f"No verdict: the {new} and {old}, were measured on no question in common."
        failed = test.baseline if best.scored else best
        return f"No verdict: {failed.program} failed in the final test. {failed.error}"
    if best.program == test.baseline.program:
        nothing = "nothing within the budget" if test.run.settings.budgets else "nothing"
        aside = " Retired programs were left aside." if _left_out_retired(test) else ""
        return f"No proven gain: {nothing} beat {old}. It {_result(test)}.{aside}"
    if test.proven or gain.sign < 0:
        claim = f"The {new} is {'better' if test.proven else 'worse'} than {old}."
    else:
        claim = f"No proven gain: the {new} may be no better than {old}."
    return f"{claim} It {_result(test)}, against {_rival_result(test)}."


def reasons(test: FinalTest) -> str:
    """Say how sure the answer is, for whom it holds, and where the gain comes from."""
    gain = test.gain
    if gain is None or test.best.program == test.baseline.program:
        return ""
    chance = "is unlikely to be chance" if gain.sign else "could be chance"
    if test.seen and gain.sign > 0:
        chance = "proves nothing, since some of the questions had been seen"
    difference = f"On a scale of 0 to 1, the difference is {_figures(gain)}, which {chance}."
    reach = ""
    if gain.sign and not gain.by_scope:
        reach = "Fewer than ten users or conversations were tested, so it may differ for others."
    return " ".join(filter(None, [difference, reach, _split(test)]))


def _figures(gain: Interval) -> str:
    return f"{gain.mean:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})"


def _result(test: FinalTest) -> str:
    best = test.best
    questions = counted(best.measured, "test question" if test.seen else "unseen question")
    if best.right is None or test.baseline.right is None:
        return f"scores {best.score:.3f} on {questions}{_unmeasured(best)}"
    return f"answers {best.right} of {questions} rightly{_unmeasured(best)}"


def _rival_result(test: FinalTest) -> str:
    rival = test.baseline
    if test.best.right is None or rival.right is None:
        return f"{rival.score:.3f}{_unmeasured(rival)}"
    total = "" if rival.measured == test.best.measured else f" of {rival.measured}"
    return f"{rival.right}{total}{_unmeasured(rival)}"


def _unmeasured(evaluation: Evaluation) -> str:
    return f" ({len(evaluation.lost)} more could not be measured)" if evaluation.lost else ""


def _split(test: FinalTest) -> str:
    """Say how much of the gain is the recall's, and how much is the wording's."""
    if test.reworded is None:
        alike = "Both give the agent the same instructions, so all of the gain comes from what the memory recalls."
        return alike if test.memory_proven else ""
    differ = "The two also give the agent different instructions"
    if (gain := test.memory_gain) is None:
        return f"{differ}, and how much that accounts for could not be measured."
    recall = f"{differ}. With the new ones on both sides, the difference is {_figures(gain)}"
    if test.memory_proven:
        return f"{recall}, so its recall is better."
    if not test.proven and gain.sign > 0:
        return f"{recall}. That proves no better recall, since those instructions may hinder the baseline."
    if not test.proven:
        return f"{recall}."
    if gain.mean <= 0:
        return f"{recall}. All of the gain is wording, and none is a better recall."
    return f"{recall}. So the gain may be all wording, and no better recall."


def side_by_side(test: FinalTest) -> list[str]:
    """Describe the latency and cost of both programs, if a baseline was named."""
    pair = dict.fromkeys([test.baseline, test.best] if test.seed_id else [])
    return [
        f"{each.program} scores {each.score:.3f}. "
        f"An answer: {_price(each.read_cost)}. A write: {_price(each.write_cost)}."
        + "".join(f" Time to {kind}: {seconds:.2f} s." for kind, seconds in each.times.items())
        + (f" A recall: {counted(each.recall_chars, 'character')}." if each.recall_chars else "")
        for each in pair
        if each.scored
    ]


def _price(each: Mapping[str, float | None] | None) -> str:
    if not each:
        return "not measured"
    return "cost unknown" if each["cost"] is None else f"{dollars(1_000 * each['cost'])} for a thousand"


def _better_references(test: FinalTest) -> list[str]:
    rivals = (each for each in test.references.order_by("pk") if each.scored and test.baseline.scored)
    return [
        f"The ready-made {each.program} scores {each.score:.3f}, above the {test.baseline.score:.3f} of "
        f"{test.baseline.program}. Weigh it too before you ship, or start a run from it."
        for each in rivals
        if each.assured > (test.baseline.score or 0)
    ]


def reuse_warning(test: FinalTest) -> str:
    return f"Test set used {test.uses} times. Each further use makes a chance gain likelier." if test.uses > 1 else ""


def warnings(test: FinalTest) -> list[str]:
    """Return all that qualifies the verdict's sentence. None of it quotes the data."""
    lost = [
        f"{each.program}: {words}"
        for each in dict.fromkeys([test.best, test.baseline])
        if (words := losses.describe(each))
    ]
    if test.best != test.baseline and (test.best.lost or test.baseline.lost):
        lost.append("The difference is over the cases that both completed. Its interval allows for zeros on lost ones.")
    lost += (f"{test.baseline.program}: {doubt}" for doubt in summary.doubts(test.baseline.summary))
    lost += _forgotten(test)
    return list(
        filter(
            None,
            [
                _exposure(test),
                *lost,
                *_better_references(test),
                _retirement(test),
                _over_budget(test),
                reuse_warning(test),
            ],
        )
    )


def _forgotten(test: FinalTest) -> list[str]:
    if not (gone := test.best.measured - len(test.best.values)):
        return []
    return [
        f"A forgetting has since removed {gone} of the test cases. "
        "The scores stay as they were measured, but the counts of cases leave those out."
    ]


def _exposure(test: FinalTest) -> str:
    if test.seen:
        return (
            f"{test.seen} of the {test.best.cases} test cases had been open in this team, where a reflector or a "
            "person may have seen them, so this test proves no gain. Add cases that were never open."
        )
    if test.left_out:
        return f"{test.left_out} of the sealed cases had been open in this team, and the test left them out."
    return ""


def _retirement(test: FinalTest) -> str:
    retired = test.run.candidates.filter(retired=True, program=test.best.program_id).exists()
    return f"{test.best.program} is retired." if retired else ""


def _over_budget(test: FinalTest) -> str:
    best = test.run.candidates.filter(program=test.best.program_id).first()
    excess = budgets.excess(best, test.run.settings.budgets) if best else ""
    return excess and f"No program was within the budget. {best} takes {excess}."


def _left_out_retired(test: FinalTest) -> bool:
    return test.run.candidates.filter(retired=True).exclude(program=test.baseline.program_id).exists()
