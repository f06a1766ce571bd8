"""The fingerprints that migrations 0006 and 0010 store: a frozen copy of benchmarks.data.fingerprints."""

import hashlib
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

_COLUMNS = ("pk", "scope", "scope__name", "question", "earlier", "time", "extra", "answer", "rubric")


def fingerprints(dataset: Any, cases: Any) -> dict[int, set[int]]:
    """Cases are the same if they share a fingerprint. Each survives another kind of change.

    `cases` is a query on the dataset's. A migration passes its own models, so only columns are read here.
    """
    askers = defaultdict[str, set[int]](set)
    repeats = Counter[tuple[int, str]]()
    for scope, question in dataset.cases.values_list("scope", "question").iterator():
        repeats[scope, _plain(question)] += 1
        askers[_plain(question)].add(scope)
    histories, found = _histories(dataset, cases), {}
    for pk, scope, scope_name, question, earlier, time, extra, answer, rubric in cases.values_list(*_COLUMNS):
        bare, expected = _plain(question), [_plain(answer), rubric]
        whole = [bare, earlier, time, extra if dataset.environment else None]
        keys = []
        # Its time and its earlier turns tell a case apart only where its scope asks the question again.
        for asked in [whole] if repeats[scope, bare] > 1 or dataset.environment else [whole, bare]:
            keys += [
                ["corrected", asked, dataset.name, scope_name],
                ["renamed", asked, histories.get(scope) or [scope_name, expected]],
                ["extended", asked, scope_name, expected],
            ]
            if len(askers[bare]) == 1:  # else it is a template, and only the scope tells its cases apart
                keys.append(["moved", asked, expected])
        found[pk] = set(map(_number, keys))
    return found


def history_of(texts: Iterable[str]) -> str:
    """A hash of a scope's texts alone. It is a sum, so that their order does not count."""
    return str(sum(_number(" ".join(text.split())) for text in texts))


def _histories(dataset: Any, cases: Any) -> dict[int, str]:
    scopes = dataset.scopes.filter(pk__in=cases.values("scope"), episode_count__gt=0)
    return {
        scope.pk: getattr(scope, "history", "") or history_of(scope.episodes.values_list("text", flat=True).iterator())
        for scope in scopes
    }


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(" .?!")


def _number(value: object) -> int:
    digest = hashlib.blake2b(json.dumps(value, default=str, sort_keys=True).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
