"""Tracks the cases that were ever open in a team, so that none is called unseen under another name or version."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache

from django.db.models import Q

from benchmarks.data.fingerprints import fingerprints
from benchmarks.data.staging import batched
from benchmarks.models import Dataset, Exposure

BATCH = 500


def record_open(dataset: Dataset) -> None:
    keys = set().union(*fingerprints(dataset, dataset.cases.filter(sealed=False)).values())
    _save([Exposure(team_id=dataset.team_id, fingerprint=key, opened=True) for key in sorted(keys)], "opened")


def catch_up(team_id: int) -> None:
    """Record the open cases of new versions. Only those in view count, so a load that fails spends no case."""
    for dataset in Dataset.objects.filter(team=team_id, unrecorded=True):
        record_open(dataset)
        Dataset.objects.filter(pk=dataset.pk).update(unrecorded=False)


def seen(dataset: Dataset) -> set[int]:
    """Return the ids of the dataset's sealed cases that have been open."""
    catch_up(dataset.team_id)
    sealed = _sealed(dataset)
    opened = {row.fingerprint for row in _rows(dataset, sealed.values(), Q(opened=True))}
    return {case for case, keys in sealed.items() if keys & opened}


def unseen(dataset: Dataset, cases: Sequence[int]) -> list[int]:
    """Return the cases that were never open. If there are none, return all: they still measure, but prove nothing."""
    opened = seen(dataset)
    return [case for case in cases if case not in opened] or list(cases)


def uses(dataset: Dataset) -> int:
    """Return how often the dataset's most used sealed case has been used."""
    return max((row.uses for row in _rows(dataset, _sealed(dataset).values(), Q(uses__gt=0))), default=0)


def record_use(dataset: Dataset, cases: Sequence[int] | None = None) -> int:
    """Count one use of these sealed cases (all, for None), and return the highest count among them."""
    sealed = _sealed(dataset)
    used = list(sealed.values()) if cases is None else [sealed[case] for case in cases if case in sealed]
    before = {row.fingerprint: row.uses for row in _rows(dataset, used, Q(uses__gt=0))}
    after: dict[int, int] = {}
    for keys in used:
        count = 1 + max(before.get(key, 0) for key in keys)
        after |= {key: max(count, after.get(key, 0)) for key in keys}
    _save([Exposure(team_id=dataset.team_id, fingerprint=key, uses=after[key]) for key in sorted(after)], "uses")
    return max(after.values(), default=0)


def _sealed(dataset: Dataset) -> dict[int, set[int]]:
    return _sealed_once(dataset, dataset.created_at, dataset.digest)


@lru_cache(maxsize=4)
def _sealed_once(dataset: Dataset, created_at: datetime, digest: str) -> dict[int, set[int]]:
    """Cache the sealed cases' fingerprints by digest, since callers ask for them while holding the write lock."""
    return fingerprints(dataset, dataset.cases.filter(sealed=True))


def _rows(dataset: Dataset, cases: Iterable[set[int]], condition: Q) -> Iterator[Exposure]:
    for batch in batched(set().union(*cases), BATCH):
        yield from Exposure.objects.filter(condition, team=dataset.team_id, fingerprint__in=batch)


def _save(rows: list[Exposure], field: str) -> None:
    for batch in batched(rows, BATCH):
        Exposure.objects.bulk_create(
            batch, update_conflicts=True, unique_fields=["team", "fingerprint"], update_fields=[field]
        )
