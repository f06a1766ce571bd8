"""The transfer matrix: the evidence that each shipped species shows on each task, on open cases.

A species was evolved on the open cases of its own task, so that cell flatters it. Its other cells do not.

Run: python -m perf.species [TASK...]
"""

import sys

from perf.harness import mstar, new_home, samples, start_django
from perf.retrieval import rehearser

TASKS = {  # what `mstar load` is given: files among the samples, and then flags
    "locomo": (["locomo/locomo7.json"], []),
    "beam": (["beam/chats/100K"], []),
    "longmemeval": (["longmemeval/longmemeval_oracle60.json.gz"], []),
    "support": (["support/langfuse.jsonl.gz", "support/questions.jsonl"], []),
    "tau-bench": (["logs/tau-bench-airline.json.gz"], ["--subset", "held-out"]),
}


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
        files, flags = TASKS[task]
        mstar("load", *(samples() / file for file in files), *flags, "--name", f"{task}-sample")
    start_django()
    for cells in matrix([f"{task}-sample" for task in chosen]):
        print(f"| {' | '.join(cells)} |")
