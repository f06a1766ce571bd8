"""Holds the mix of kinds among a drafting's tries and drafts."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.scorers.declining import UNANSWERABLE

ANSWERABLE_FOR_EACH = 4  # an empty memory passes every unanswerable case, so they must stay few


def choose(kinds: Mapping[int, str], count: int, held: Iterable[str], planned: Sequence[str]) -> list[int]:
    """Return up to `count` keys of `kinds`, each time from the kind that has fewest, counting those `held` already.

    Other kinds stand in for one that runs dry, except `unanswerable`, which keeps to its share unless it alone
    is `planned`.
    """
    queues = defaultdict[str, deque[int]](deque)
    for key, kind in kinds.items():
        queues[kind].append(key)
    counts, chosen = Counter(held), list[int]()
    while len(chosen) < count:
        available = [kind for kind in planned if queues[kind] and _has_room(kind, counts, planned)]
        if not available:
            break
        kind = min(available, key=lambda each: counts[each])
        chosen.append(queues[kind].popleft())
        counts[kind] += 1
    return chosen


def _has_room(kind: str, counts: Counter[str], planned: Sequence[str]) -> bool:
    if kind != UNANSWERABLE or len(planned) == 1:
        return True
    answerable = counts.total() - counts[UNANSWERABLE]
    return (counts[UNANSWERABLE] + 1) * ANSWERABLE_FOR_EACH <= answerable
