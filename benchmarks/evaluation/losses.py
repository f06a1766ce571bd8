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
    return "; ".join(
        f"{Loss(kind).label} ({count})" if len(found) > 1 else Loss(kind).label for kind, count in found.items()
    )


def describe(evaluation: Evaluation) -> str:
    """Say what was lost, or return "". It quotes neither the data nor the provider, so anyone may read it."""
    sentences = []
    if lost := len(evaluation.lost):
        cases = "test cases" if evaluation.purpose == "test" else "cases"
        again = " on a retry too" if evaluation.summary.get("retried") else ""
        were = "was" if lost == 1 else "were"
        sentences.append(f"{lost} of {evaluation.cases} {cases} {were} lost{again}: {why(evaluation)}.")
        if evaluation.scored:
            sentences.append(f"With zeros there it scores {evaluation.assured:.3f}.")
    if episodes := lost_episodes(evaluation):
        who = "It" if "outside" in evaluation.summary else "The model"
        sentences.append(
            f"{who} failed on {episodes} of {evaluation.summary['write']['count']} writes, "
            "so the memory may lack what they said."
        )
    return " ".join(sentences)
