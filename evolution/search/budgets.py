"""What a program may cost to serve, if it is to lead."""

from benchmarks.models import Evaluation
from evolution.models import Candidate

_WORDS = {"read_calls": "calls a read", "write_calls": "calls a write", "read_tokens": "tokens a read"}


def excess(candidate: Candidate, budgets: dict[str, float]) -> str:
    """How it is over budget, or nothing. It is measured on the static cases."""
    evaluation: Evaluation | None = candidate.evaluation if budgets else None
    costs = evaluation.serving_costs if evaluation else {}
    over = [
        f"{costs[name]:,.4g} {_WORDS[name]}, against a budget of {most:,g}"
        for name, most in budgets.items()
        if costs.get(name, 0) > most
    ]
    return "; ".join(over)
