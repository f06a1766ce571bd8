"""Writes and removes a dataset's rows in short transactions, while no one can see them.

SQLite has one write lock, so a long transaction would keep everyone else waiting, even to sign in.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from datetime import timedelta
from itertools import islice
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from benchmarks.data.digest import digest_of
from benchmarks.data.fingerprints import history_of
from benchmarks.models import Case, Dataset, Episode, Scope, to_stored
from formats.records import CaseRecord, Contents, EpisodeRecord
from providers.models import StoredReply

BATCH = 1_000
BATCH_CHARS = 4_000_000
ABANDONED_AFTER = timedelta(hours=6)
T = TypeVar("T")
Row = TypeVar("Row", Episode, Case)


def hidden_version() -> int:
    return -1 - secrets.randbelow(2**31 - 1)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of `size` items, as itertools.batched does from Python 3.12 on."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def fill(
    dataset: Dataset, contents: Contents, sealed: Sequence[bool], reusable: Iterable[Scope], kept: Sequence[Scope]
) -> None:
    """Write the rows of a hidden version. It shares the `kept` scopes, and any others that did not change."""
    grouped = defaultdict[str, list[EpisodeRecord]](list)
    for episode in contents.episodes:
        grouped[episode.scope].append(episode)
    known = {(scope.name, scope.digest): scope for scope in reusable}
    scopes = {scope.name: scope for scope in kept}
    scopes |= {
        name: _scope(dataset, name, grouped[name], known) for name in scope_names(contents) if name not in scopes
    }
    fresh = [scope for scope in scopes.values() if not scope.pk]
    for batch in batched(scopes.values(), BATCH):
        with transaction.atomic():
            Scope.objects.bulk_create([scope for scope in batch if not scope.pk])
            dataset.scopes.add(*batch)
    episodes = (_episode(scope, *each) for scope in fresh for each in enumerate(grouped[scope.name]))
    for rows in _batched_by_chars(episodes, "text"):
        Episode.objects.bulk_create(rows)
    cases = (_case(dataset, scopes[case.scope], case, each) for case, each in zip(contents.cases, sealed, strict=True))
    for written in _batched_by_chars(cases, "question"):
        Case.objects.bulk_create(written)


def scope_names(contents: Contents) -> list[str]:
    return list(dict.fromkeys([each.scope for each in contents.episodes] + [each.scope for each in contents.cases]))


def discard(ids: Sequence[int]) -> None:
    """Delete hidden versions, with their stored replies and the scopes that are theirs alone."""
    ids = list(Dataset.with_hidden.filter(pk__in=ids, version__lt=0).values_list("pk", flat=True))
    scopes = list(Dataset.scopes.through.objects.filter(dataset__in=ids).values_list("scope", flat=True))
    _delete(StoredReply.objects.filter(dataset_id__in=ids))
    _delete(Case.objects.filter(dataset__in=ids))
    shared = Dataset.scopes.through.objects.exclude(dataset__in=ids).values("scope")
    own = Scope.objects.filter(datasets__in=ids).exclude(pk__in=shared)
    _delete(Episode.objects.filter(scope__in=own))
    _delete(own)
    Dataset.with_hidden.filter(pk__in=ids).delete()
    for batch in batched(scopes, BATCH):  # two that go at once each spare what the other holds
        Scope.objects.filter(pk__in=batch, datasets=None).delete()


def discard_abandoned() -> None:
    """Delete the versions that a killed process was loading or deleting."""
    old = Dataset.with_hidden.filter(version__lt=0, created_at__lt=timezone.now() - ABANDONED_AFTER)
    if ids := list(old.values_list("pk", flat=True)):
        discard(ids)


def _delete(rows: QuerySet[Any]) -> None:
    delete_rows(rows.model, list(rows.values_list("pk", flat=True)))


def delete_rows(model: Any, ids: Sequence[int]) -> None:
    for batch in batched(ids, BATCH):
        model.objects.filter(pk__in=batch).delete()


def _batched_by_chars(rows: Iterable[Row], text: str) -> Iterator[list[Row]]:
    batch, chars = list[Row](), 0
    for row in rows:
        batch.append(row)
        chars += len(getattr(row, text))
        if len(batch) >= BATCH or chars >= BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    yield batch


def _scope(
    dataset: Dataset, name: str, episodes: Sequence[EpisodeRecord], known: dict[tuple[str, str], Scope]
) -> Scope:
    digest, texts = digest_of(Contents("", tuple(episodes), ())), [episode.text for episode in episodes]
    return known.get((name, digest)) or Scope(
        team_id=dataset.team_id,
        name=name,
        digest=digest,
        episode_count=len(texts),
        chars=sum(map(len, texts)),
        history=history_of(texts),
    )


def _episode(scope: Scope, position: int, episode: EpisodeRecord) -> Episode:
    return Episode(
        scope_id=scope.pk,
        position=position,
        key=episode.id,
        text=episode.text,
        time=to_stored(episode.time),
        utc_offset=episode.utc_offset,
        outcome=episode.outcome or "",
        trail=episode.trail,
        metadata=json.dumps(episode.metadata) if episode.metadata else "{}",
    )


def _case(dataset: Dataset, scope: Scope, case: CaseRecord, sealed: bool) -> Case:
    return Case(
        dataset=dataset,
        scope=scope,
        key=case.id,
        question=case.question,
        earlier=[message.to_json() for message in case.messages[:-1]],
        answer=case.answer,
        rubric=[astuple(criterion) for criterion in case.rubric],
        evidence=[astuple(span) for span in case.evidence],
        category=case.category,
        time=to_stored(case.time),
        utc_offset=case.utc_offset,
        sealed=sealed,
        practice=case.practice,
        origin=case.origin,
        extra=dict(case.extra),
    )
