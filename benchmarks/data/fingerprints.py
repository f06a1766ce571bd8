"""How a case is known again in another dataset, or in another version of its own."""

import hashlib
import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from django.db.models import QuerySet

from benchmarks.models import Case, Dataset

_COLUMNS = ("pk", "scope", "scope__name", "question", "earlier", "time", "extra", "answer", "rubric")


def fingerprints(dataset: Dataset, cases: QuerySet[Case]) -> dict[int, set[int]]:
    """Return the fingerprints of some of the dataset's cases, by id.

    Cases are the same if they share a fingerprint. Each survives another kind of change.
    """
    askers = defaultdict[str, set[int]](set)
    repeats = Counter[tuple[int, str]]()
    for scope, question in dataset.cases.values_list("scope", "question").iterator():
        repeats[scope, _plain(question)] += 1
        askers[_plain(question)].add(scope)
    scopes = dataset.scopes.filter(pk__in=cases.values("scope"), episode_count__gt=0)
    histories, found = dict(scopes.values_list("pk", "history")), {}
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
    """Hash a scope's texts alone. The hash is a sum, so that their order does not count."""
    return str(sum(_number(" ".join(text.split())) for text in texts))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(" .?!")


def _number(value: object) -> int:
    digest = hashlib.blake2b(json.dumps(value, default=str, sort_keys=True).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
