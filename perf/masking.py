"""What masking finds in the samples, and what it adds to reading them. Run: python -m perf.masking [--list]

The samples hold no live secret, so `--list` shows each hit in its place, to be judged.
"""

import sys
import time
from collections import Counter

from benchmarks.data.masking import masked
from formats import read_files
from formats.base import Options
from formats.records import DataError
from formats.source import files_at
from mstar_runtime.masking import PERSONAL, SECRETS, Masker
from perf.harness import samples

WHOLE = ("alfworld", "locomo/*.json", "beam/chats/*", "healthbench/*.gz", "prbench/*.gz", "longmemeval/*.gz")
LOGS = ("logs/*.json*", "logs/*.zip", "traces/*.json", "support/*.jsonl*")


def main() -> None:
    totals = Counter[str]()
    for path in (path for pattern in (*WHOLE, *LOGS) for path in sorted(samples().glob(pattern))):
        started = time.process_time()
        try:
            contents = read_files(files_at([path]), Options())
        except DataError as error:
            print(f"{path.name} was not read: {error}")
            continue
        row = Counter({"episodes": len(contents.episodes), "cases": len(contents.cases)})
        row["read ms"] = round(1000 * (time.process_time() - started))
        row["characters"] = sum(len(each.text) for each in contents.episodes)
        for level in (SECRETS, PERSONAL):
            started = time.process_time()
            row[level] = masked(contents, level).masked
            row[f"{level} ms"] = round(1000 * (time.process_time() - started))
        totals.update(row)
        if row[PERSONAL]:
            print(path.relative_to(samples()), dict(row))
        if "--list" in sys.argv:
            list_hits([*(each.text for each in contents.episodes), *map(repr, contents.cases)])
    print("all", dict(totals))


def list_hits(texts: list[str]) -> None:
    counts, places = Counter[tuple[str, str]](), {}
    for text in texts:
        for hit in Masker(PERSONAL).hits(text):
            counts[hit.kind, hit.value] += 1
            places[hit.kind, hit.value] = text[max(hit.start - 30, 0) : hit.start]
    for (kind, value), count in sorted(counts.items()):
        print(f"  {count} {kind}: {places[kind, value]!r} {value[:50]!r}")


if __name__ == "__main__":
    main()
