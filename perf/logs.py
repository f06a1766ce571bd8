"""How loading logs grows with their size. Run: python -m perf.logs [growth|longmemeval]

The large files are made from the samples, by repeating their records under new names.
"""

import gzip
import json
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from perf.harness import new_home, samples
from perf.processes import measured

LONGMEMEVAL_S_BYTES = 278_000_000


def sample(name: str) -> list[dict]:
    return json.loads(gzip.decompress((samples() / name).read_bytes()))


def trials(copies: int) -> Iterator[dict]:
    for copy in range(copies):
        for record in sample("logs/tau-bench-airline.json.gz"):
            record["task_id"] += 1_000 * copy
            record["info"]["task"]["user_id"] += f"-{copy}"
            yield record


def generations(copies: int) -> Iterator[dict]:
    """The same trials as Langfuse's rows, in which each call repeats its history."""
    for record in trials(copies):
        session, said = f"{record['task_id']}-{record['trial']}", record["traj"]
        for number in (number for number, message in enumerate(said) if message["role"] == "assistant"):
            yield {
                "id": f"{session}-{number}",
                "trace_id": f"{session}-{number}",
                "type": "GENERATION",
                "start_time": f"2026-03-01 {number // 60:02}:{number % 60:02}:00",
                "user_id": record["info"]["task"]["user_id"],
                "session_id": session,
                "input": json.dumps(said[:number]),
                "output": json.dumps(said[number]),
            }


def load(name: str, text: str) -> None:
    size = (path := Path(new_home()) / name).write_bytes(text.encode())
    measured("load", "sample")  # so that making the database is not counted
    result, seconds, peak = measured("load", path)
    path.unlink()
    print(f"{name:26} {size / 1e6:4.0f} MB {result['episodes']:7,} episodes {seconds:5.1f} s of CPU {peak:5.0f} MB")


def growth() -> None:
    for copies in (1, 5, 10):
        load(f"tau-bench-x{copies}.json", json.dumps(list(trials(copies))))
    for copies in (1, 5, 10):
        load(f"langfuse-x{copies}.jsonl", "\n".join(map(json.dumps, generations(copies))))


def longmemeval() -> None:
    """As many questions and bytes as the publisher's file S."""
    records = sample("longmemeval/longmemeval_oracle60.json.gz")
    chats, made = cycle([chat for record in records for chat in record["haystack_sessions"]]), []
    for number, record in enumerate(islice(cycle(records), 500)):
        history, size = list(record["haystack_sessions"]), len(json.dumps(record))
        while size < LONGMEMEVAL_S_BYTES / 500 - 7_000:
            history.append(next(chats))
            size += len(json.dumps(history[-1]))
        dates = list(islice(cycle(record["haystack_dates"]), len(history)))
        made.append(record | {"question_id": str(number), "haystack_sessions": history, "haystack_dates": dates})
    load("longmemeval_s.json", json.dumps(made))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("growth", "longmemeval"):
        {"growth": growth, "longmemeval": longmemeval}[name]()
