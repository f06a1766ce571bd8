"""Takes forgotten episodes and recalls out of every version of a dataset. Nothing else ever changes a version."""

import time
from dataclasses import dataclass

from django.db import connection, transaction
from django.db.models import Sum
from django.dispatch import Signal

from benchmarks.data import datasets
from benchmarks.data.digest import digest_of
from benchmarks.data.fingerprints import history_of
from benchmarks.data.production import traces
from benchmarks.data.production.doomed import Doomed, doomed
from benchmarks.data.production.signals import clearing, stopping
from benchmarks.data.staging import delete_rows
from benchmarks.models import Case, Dataset, Drafting, Episode, Scope
from benchmarks.records import Contents
from mstar_runtime.text import counted
from providers.billing.ledger import in_flight
from teams.errors import Conflict
from teams.models import Team

PATIENCE = 60.0  # seconds, for model calls that are under way


@dataclass(frozen=True)
class Erased:
    episodes: int = 0
    cases: int = 0
    drafts: int = 0
    names: tuple[str, ...] = ()  # of datasets
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Erased") -> "Erased":
        return Erased(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def counts(self) -> str:
        return f"{counted(self.episodes, 'episode')}, {counted(self.cases, 'case')} and {counted(self.drafts, 'draft')}"

    def __str__(self) -> str:
        if not (self.episodes or self.cases or self.drafts):
            return ""
        return (
            f"Removed what was forgotten in the store from every version of {', '.join(self.names)}: "
            f"{self.counts}, with their traces and stored replies."
        )


def erase(dataset: Dataset, marks: set[str], recalls: set[str], foreign: int) -> Erased:
    """`foreign` counts the episodes that were forgotten too, but that files had brought here first."""
    found = doomed(dataset, marks, recalls)
    drafts, notes = traces.remove_drafts(dataset, found), list[str]()
    if found.versions:
        traces.remove_looks(found)
        notes += _tell(stopping, found)
        _wait_for_calls(found)
        traces.remove_replies(found)
        traces.remove_traces(found)
        notes += _tell(clearing, found)
        found.quotes.remove_from(dataset.versions, "warnings")
        found = _remove_rows(dataset, marks, recalls)
    for version in dataset.versions.filter(digest=""):
        Dataset.objects.filter(pk=version.pk).update(digest=digest_of(datasets.contents_of(version)))
    if foreign:
        came = counted(
            foreign,
            "forgotten episode came from files, and stays",
            "forgotten episodes came from files, and stay",
        )
        notes.append(f"{came} in {dataset.name}. To remove such text, delete the dataset and load files without it.")
    if not _scrubbed():
        notes.append("The database's log was being read, so the removed text stays in that file until it is reused.")
    return _counted(dataset, found, drafts, tuple(notes))


def foreseen(dataset: Dataset, marks: set[str], recalls: set[str]) -> Erased:
    """What `erase` would remove."""
    found, draftings = doomed(dataset, marks, recalls), Drafting.objects.filter(dataset__in=dataset.versions)
    return _counted(dataset, found, sum(len(traces.doomed_drafts(each, found)) for each in draftings))


def _counted(dataset: Dataset, found: Doomed, drafts: int, notes: tuple[str, ...] = ()) -> Erased:
    episodes, cases = ({(row.scope.name, row.key) for row in rows} for rows in (found.episodes, found.cases))
    return Erased(len(episodes), len(cases), drafts, (dataset.name,), notes)


def _tell(signal: Signal, found: Doomed) -> list[str]:
    return [note for _, notes in signal.send(Dataset, doomed=found) for note in notes or ()]


def _wait_for_calls(found: Doomed) -> None:
    """A reply that came later would be stored with its request."""
    calls = in_flight().filter(account__dataset_id__in=[each.pk for each in found.versions])
    begun, deadline = list(calls.values_list("pk", flat=True)), time.monotonic() + PATIENCE
    while calls.filter(pk__in=begun).exists():
        if time.monotonic() > deadline:
            raise Conflict("A model is still answering about forgotten text, so it is not yet removed. Append again.")
        time.sleep(0.2)


@transaction.atomic
def _remove_rows(dataset: Dataset, marks: set[str], recalls: set[str]) -> Doomed:
    """They are found again under the lock. A version's changed digest stops any other that is being made from it."""
    Team.objects.select_for_update(no_key=True).get(pk=dataset.team_id)
    found = doomed(dataset, marks, recalls)
    delete_rows(Case, sorted(found.case_ids))
    delete_rows(Episode, [each.pk for each in found.episodes])
    for scope in Scope.objects.filter(pk__in=found.scopes):
        if scope.episodes.exists() or scope.cases.exists():
            _describe(scope)
        else:
            scope.delete()
    for version in found.versions:
        Dataset.objects.filter(pk=version.pk).update(
            digest="",
            scope_count=version.scopes.count(),
            episode_count=version.scopes.aggregate(all=Sum("episode_count"))["all"] or 0,
            case_count=version.cases.count(),
            sealed_count=version.cases.filter(sealed=True).count(),
        )
    return found


def _describe(scope: Scope) -> None:
    episodes = tuple(datasets.episode_record(scope.name, each) for each in scope.episodes.order_by("position"))
    texts = [each.text for each in episodes]
    scope.digest, scope.history = digest_of(Contents("", episodes, ())), history_of(texts)
    scope.episode_count, scope.chars = len(texts), sum(map(len, texts))
    scope.save()


def _scrubbed() -> bool:
    """SQLite zeroes a deleted row, but not its old copies. On PostgreSQL, that is up to the server's vacuum."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not cursor.fetchone()[0]
