"""Seen is seen: a case that was ever open in a team is never called unseen there, under any name or version."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import islice

from django.db.models import Q

from benchmarks.data.fingerprints import fingerprints
from benchmarks.models import Dataset, Exposure

BATCH = 500


def record_open(dataset: Dataset) -> None:
    keys = set().union(*fingerprints(dataset, dataset.cases.filter(sealed=False)).values())
    _save([Exposure(team_id=dataset.team_id, fingerprint=key, opened=True) for key in sorted(keys)], "opened")


def catch_up(team_id: int) -> None:
    """A version is recorded only once it is in view, so that a load which fails spends no case."""
    for dataset in Dataset.objects.filter(team=team_id, unrecorded=True):
        record_open(dataset)
        Dataset.objects.filter(pk=dataset.pk).update(unrecorded=False)


def seen(dataset: Dataset) -> set[int]:
    """The ids of its sealed cases that have been open."""
    catch_up(dataset.team_id)
    sealed = _sealed(dataset)
    opened = {row.fingerprint for row in _rows(dataset, sealed.values(), Q(opened=True))}
    return {case for case, keys in sealed.items() if keys & opened}


def unseen(dataset: Dataset, cases: Sequence[int]) -> list[int]:
    """Where all have been open, all: a test on them is still a measurement, though it proves nothing."""
    opened = seen(dataset)
    return [case for case in cases if case not in opened] or list(cases)


def uses(dataset: Dataset) -> int:
    """Of its most used sealed case."""
    return max((row.uses for row in _rows(dataset, _sealed(dataset).values(), Q(uses__gt=0))), default=0)


def record_use(dataset: Dataset, cases: Sequence[int] | None = None) -> int:
    """How often the most used of these sealed cases has now been used. None is all of them."""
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
    """A version changes only with its digest, and several transactions ask for these while they hold the write lock."""
    return fingerprints(dataset, dataset.cases.filter(sealed=True))


def _rows(dataset: Dataset, cases: Iterable[set[int]], condition: Q) -> Iterator[Exposure]:
    keys = iter(set().union(*cases))
    while batch := list(islice(keys, BATCH)):
        yield from Exposure.objects.filter(condition, team=dataset.team_id, fingerprint__in=batch)


def _save(rows: list[Exposure], field: str) -> None:
    for start in range(0, len(rows), BATCH):
        Exposure.objects.bulk_create(
            rows[start : start + BATCH],
            update_conflicts=True,
            unique_fields=["team", "fingerprint"],
            update_fields=[field],
        )
