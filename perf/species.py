"""The transfer matrix: the evidence that each shipped species shows on each task, on open cases.

A species was evolved on the open cases of its own task, so that cell flatters it. Its other cells do not.
tau-bench has no questions: MSTAR_TAU_CASES names a file of them, with evidence, about each customer's trials.

Run: python -m perf.species [TASK...]
"""

import os
import sys
from pathlib import Path

from perf.harness import mstar, new_home, samples, start_django
from perf.retrieval import rehearser

TASKS = {  # the files, among the samples
    "locomo": ["locomo/locomo7.json"],
    "beam": ["beam/chats/100K"],
    "longmemeval": ["longmemeval/longmemeval_oracle60.json.gz"],
    "support": ["support/langfuse.jsonl.gz", "support/questions.jsonl"],
}
if tau_cases := os.environ.get("MSTAR_TAU_CASES"):
    TASKS["tau-bench"] = ["logs/tau-bench-airline.json.gz", str(Path(tau_cases).resolve())]


def matrix(datasets: list[str]) -> list[list[str]]:
    from evolution.settings import STRONG_SEED
    from programs import catalogue, species

    names = [STRONG_SEED, *species.shipped()]
    rehearsers = [rehearser(dataset) for dataset in datasets]
    found = {name: [rehearse(catalogue.builtin_sources()[name]) for rehearse in rehearsers] for name in names}
    header = [
        f"{dataset}, {len(each.shares)} cases" for dataset, each in zip(datasets, found[STRONG_SEED], strict=True)
    ]
    return [
        ["evidence (characters)", *header],
        ["---"] * (len(datasets) + 1),
        *([name, *map(_cell, row)] for name, row in found.items()),
    ]


def _cell(found) -> str:
    return found.status.replace("_", " ") if found.shown is None else f"{found.shown:.3f} ({found.chars:,.0f})"


if __name__ == "__main__":
    new_home()
    chosen = sys.argv[1:] or list(TASKS)
    for task in chosen:
        mstar("load", *(samples() / file for file in TASKS[task]), "--name", f"{task}-sample")
    start_django()
    for cells in matrix([f"{task}-sample" for task in chosen]):
        print(f"| {' | '.join(cells)} |")
