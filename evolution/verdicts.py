"""A final test, in words."""

from evolution.models import FinalTest


def sentence(test: FinalTest) -> str:
    best, baseline, gain = test.best.program, test.baseline.program, test.gain
    if gain is None:
        failed = test.baseline if test.best.scored else test.best
        return f"No verdict: {failed.program} failed on the sealed cases. {failed.error}"
    if best == baseline:
        return (
            f"No proven gain: nothing beat the best seed, {baseline}, which scores {test.best.score:.3f} on "
            f"{gain.cases} sealed cases."
        )
    reach = "" if gain.by_scope else ", on these scopes"
    figures = (
        f"{gain.mean:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f}) over {gain.cases} sealed cases{reach}"
    )
    if gain.sign == 0:
        return f"No proven gain: {best} differs from {baseline} by {figures}."
    return f"{best} is {'better' if gain.sign > 0 else 'worse'} than {baseline}, by {figures}."


def reuse_warning(test: FinalTest) -> str:
    return f"Test set used {test.uses} times. Each further use makes a chance gain likelier." if test.uses > 1 else ""
