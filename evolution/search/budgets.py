"""What a program may cost to serve, if it is to lead."""

from benchmarks.models import Evaluation
from evolution.models import Candidate

_WORDS = {"read_calls": "calls a read", "write_calls": "calls a write", "read_tokens": "tokens a read"}
MOST_CRASHES = 0.1  # of the reads; one that fails returns nothing, and so looks cheap


def excess(candidate: Candidate, budgets: dict[str, float]) -> str:
    """Say how the candidate is over budget on the static cases, or return ""."""
    return excess_in(candidate.evaluation, budgets) if budgets and candidate.evaluation else ""


def excess_in(evaluation: Evaluation, budgets: dict[str, float]) -> str:
    costs, reads = evaluation.serving_costs, evaluation.summary.get("recall", {})
    if budgets and reads.get("crashes", 0) > MOST_CRASHES * reads.get("count", 0):
        return f"an unknown cost, since its read failed on {reads['crashes']} of {reads['count']} cases"
    over = [
        f"{costs[name]:,.4g} {_WORDS[name]}, against a budget of {most:,g}"
        for name, most in budgets.items()
        if costs.get(name, 0) > most
    ]
    return "; ".join(over)
