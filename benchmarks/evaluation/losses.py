"""What an evaluation could not measure, in words."""

from collections import Counter

from benchmarks.evaluation.faults import Loss
from benchmarks.models import Evaluation


def causes(evaluation: Evaluation) -> dict[str, int]:
    return dict(Counter(kind for _, _, kind in evaluation.lost).most_common())


def lost_episodes(evaluation: Evaluation) -> int:
    return int(evaluation.summary.get("lost_episodes", 0))


def why(evaluation: Evaluation) -> str:
    found = causes(evaluation)
    return "; ".join(Loss(kind).label + f" ({count})" * (len(found) > 1) for kind, count in found.items())


def describe(evaluation: Evaluation) -> str:
    """Empty where nothing was lost. It quotes neither the data nor the provider, so anyone may read it."""
    sentences = []
    if lost := len(evaluation.lost):
        cases = f"{lost} of {evaluation.cases} {'test ' * (evaluation.purpose == 'test')}cases"
        again = " on a retry too" * bool(evaluation.summary.get("retried"))
        sentences.append(f"{cases} {'was' if lost == 1 else 'were'} lost{again}: {why(evaluation)}.")
        if evaluation.scored:
            sentences.append(f"With zeros there it scores {evaluation.assured:.3f}.")
    if episodes := lost_episodes(evaluation):
        who = "It" if "outside" in evaluation.summary else "The model"
        sentences.append(
            f"{who} failed on {episodes} of {evaluation.summary['write']['count']} writes, "
            "so the memory may lack what they said."
        )
    return " ".join(sentences)
