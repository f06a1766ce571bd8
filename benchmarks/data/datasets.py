"""Storing a dataset's contents as a version, and finding one by its name or its path."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from django.db import IntegrityError, transaction
from django.utils import timezone

from benchmarks.data import exposure, replacing, staging
from benchmarks.data.digest import digest_of
from benchmarks.data.forgotten import Forgotten
from benchmarks.data.masking import masked
from benchmarks.data.splits import seal
from benchmarks.models import Case, Dataset, Episode, Scope, Tombstone, from_stored
from benchmarks.scorers import scorable
from formats import SAMPLE, read_files, read_sample
from formats.base import Options
from formats.records import CaseRecord, Contents, EpisodeRecord
from formats.source import files_at
from mstar_runtime.local import vector_cache
from mstar_runtime.masking import SECRETS
from mstar_runtime.text import clean, counted
from providers.billing.ledger import delete_accounts
from providers.models import Account
from teams.errors import Conflict, Refused
from teams.models import Team


def find(team: Team, reference: str) -> Dataset:
    """Return the dataset that `name`, `name@2`, a path or `sample` means. A path is loaded and stored."""
    stored = Dataset.objects.filter(team=team, name=reference).exists() or reference == SAMPLE
    if _exists(path := Path(reference)) and (path.is_file() or not stored):
        contents = scorable(read_files(files_at([path]), Options()))
        if contents.unanswered:
            asked = counted(len(contents.unanswered), "reported question has", "reported questions have")
            note = f"{asked} no answer. Load the files to make drafts that ask for it."
            contents = replace(contents, warnings=(*contents.warnings, note))
        name = name_for(path.resolve().name)
        previous = Dataset.objects.filter(team=team, name=name).order_by("version").last()
        return store(team, name, replacing.with_chosen_scorer(previous, contents))
    return find_stored(team, reference)


def find_stored(team: Team, reference: str) -> Dataset:
    name, _, version = clean(reference).partition("@")
    stored = Dataset.objects.filter(team=team, name=name).order_by("version")
    if found := (stored.filter(version=version[:9]) if version.isdecimal() else stored).last():
        return found
    if reference == SAMPLE:
        return store(team, SAMPLE, read_sample())
    names = sorted({SAMPLE, *Dataset.objects.filter(team=team).values_list("name", flat=True)})
    raise Refused(f"{reference!r} is neither a path nor a stored dataset. Stored: {', '.join(names)}.")


def latest(team: Team) -> list[Dataset]:
    versions = Dataset.objects.filter(team=team).order_by("name", "version")
    return list({dataset.name: dataset for dataset in versions}.values())


def curated(team: Team, name: str) -> list[Dataset]:
    """Return the versions that curation and appending made since the last load, oldest first."""
    versions = Dataset.objects.filter(team=team, name=name).select_related("author").order_by("-version")
    return list(takewhile(lambda each: each.note, replacing.in_force(versions)))[::-1]


def name_for(file_name: str) -> str:
    stem = Path(clean(file_name).removesuffix(".gz")).stem
    return re.sub(r"[@/\\\s]+", "-", stem)[:100] or "data"


def checked_name(name: str) -> str:
    name = clean(name).strip()
    if not name or len(name) > 100 or re.search(r"[@/\\\n]", name):
        versioned = re.fullmatch(r"([^@/\\\n]{1,100})@\d+", name)
        hint = f" Leave out the version: {versioned[1]}." if versioned else ""
        raise Refused(f"A dataset's name needs 1 to 100 characters, with no @ or slash.{hint}")
    return name


class Superseded(Conflict):
    """Another version was stored, or the dataset was deleted, while this one was being written."""


@dataclass(frozen=True)
class Commit:
    """How a new version comes into view: in one short transaction, together with whatever `also` saves."""

    transaction: Callable[[], AbstractContextManager[object]] = transaction.atomic
    also: Callable[[Dataset], None] = lambda dataset: None

    def heeding(self, forgotten: Forgotten) -> "Commit":
        """Return a commit that fails if the team has forgotten more since `forgotten` was read."""

        def also(dataset: Dataset) -> None:
            Team.objects.select_for_update(no_key=True).get(pk=dataset.team_id)
            if forgotten.is_outdated():
                raise Superseded("Something was forgotten meanwhile. Try again.")
            self.also(dataset)

        return replace(self, also=also)


PLAINLY = Commit()


def store(team: Team, name: str, contents: Contents) -> Dataset:
    """Store the contents as the dataset's next version, unless the newest already has them."""
    name = checked_name(name)
    while True:
        with suppress(Superseded):
            previous = Dataset.objects.filter(team=team, name=name).order_by("version").last()
            row, forgotten = Dataset(team=team, name=name), Forgotten(team, name)
            kept = masked(forgotten.left_out_of(contents), SECRETS)
            return store_after(previous, row, kept, PLAINLY.heeding(forgotten))


def store_after(
    previous: Dataset | None, dataset: Dataset, contents: Contents, commit: Commit, kept: Sequence[Scope] = ()
) -> Dataset:
    """Fill in `dataset` and save it as the next version. It is whole once it can be seen, and gone if this fails.

    It also gets the `kept` scopes as they are. `contents` has their cases, but not their episodes.
    """
    dataset.digest = digest_of(replace(contents, episodes=(*_episodes_of(kept), *contents.episodes)))
    if previous and (previous.digest, previous.scorer) == (dataset.digest, contents.scorer):
        with commit.transaction():
            commit.also(previous)
        return previous
    staging.discard_abandoned()
    earlier = Case.objects.filter(dataset__in=dataset.versions).select_related("scope").defer("extra").order_by("pk")
    sealed = _sealed(contents.cases, [_identity(case) for case in earlier])
    _describe(dataset, contents, sum(sealed), kept)
    if previous and not dataset.note and (loss := replacing.loss(previous, contents)):
        dataset.warnings.insert(0, loss)
    dataset.version, dataset.unrecorded = staging.hidden_version(), True
    dataset.save()
    try:
        staging.fill(dataset, contents, sealed, Scope.objects.filter(datasets__in=dataset.versions).distinct(), kept)
        with commit.transaction():
            require_newest(previous, dataset)
            dataset.version = previous.version + 1 if previous else 1
            dataset.save(update_fields=["version"])
            commit.also(dataset)
    except BaseException as error:
        if not transaction.get_connection().in_atomic_block:  # else the caller's rollback undoes it
            staging.discard([dataset.pk])
            erased = Tombstone.objects.filter(team=dataset.team_id, created_at__gte=dataset.created_at).exists()
            if isinstance(error, IntegrityError) and (erased or dataset.versions.last() != previous):
                raise Superseded(f"{dataset.name} was changed meanwhile. Try again.") from None
        raise
    exposure.catch_up(dataset.team_id)
    return dataset


def require_newest(previous: Dataset | None, dataset: Dataset) -> None:
    """Check that `previous` is still the newest version, with nothing forgotten since, and lock that in."""
    Team.objects.select_for_update(no_key=True).get(pk=dataset.team_id)
    newest = dataset.versions.last()
    if newest != previous or (newest and previous and newest.digest != previous.digest):
        raise Superseded(f"{dataset.name} was changed meanwhile. Try again.")


def _describe(dataset: Dataset, contents: Contents, sealed: int, kept: Sequence[Scope]) -> None:
    dataset.warnings = [clean(warning) for warning in contents.warnings]
    if not dataset.note and (undone := curated(dataset.team, dataset.name)):
        dataset.warnings.append(
            f"It was loaded from files, without the cases added, corrected or excluded up to {undone[-1]}."
        )
    dataset.scope_count = len({*staging.scope_names(contents), *(scope.name for scope in kept)})
    dataset.episode_count = len(contents.episodes) + sum(scope.episode_count for scope in kept)
    dataset.case_count, dataset.sealed_count = len(contents.cases), sealed
    for field in ("format", "scorer", "environment", "credit", "mask"):
        setattr(dataset, field, getattr(contents, field))


def contents_of(dataset: Dataset, without: Sequence[Scope] = ()) -> Contents:
    """Return a version's contents with no split named, so that storing them again assigns only the new cases.

    The episodes of the scopes in `without` are left out.
    """
    left_out = set(without)
    episodes = _episodes_of([scope for scope in dataset.scopes.order_by("pk") if scope not in left_out])
    cases = (replace(case.record, sealed=None) for case in dataset.cases.select_related("scope").order_by("pk"))
    warnings = tuple(warning for warning in dataset.warnings if not replacing.is_loss(warning))
    about = (dataset.scorer, dataset.credit, warnings, dataset.environment)
    return Contents(dataset.format, tuple(episodes), tuple(cases), *about, mask=dataset.mask)


def _episodes_of(scopes: Sequence[Scope]) -> Iterator[EpisodeRecord]:
    """Read the scopes' episodes as plain values, since making a model of each row takes several times as long."""
    names = {scope.pk: scope.name for scope in scopes}
    for batch in staging.batched(names, staging.BATCH):
        rows = Episode.objects.filter(scope__in=batch).order_by("scope", "position")
        columns = ("scope", "key", "text", "time", "outcome", "utc_offset", "trail", "metadata")
        for scope, key, text, time, outcome, utc_offset, trail, metadata in rows.values_list(*columns):
            about = (from_stored(time), outcome or None, utc_offset, trail, json.loads(metadata))
            yield EpisodeRecord(names[scope], key, text, *about)


def episode_record(scope: str, row: Episode) -> EpisodeRecord:
    time, outcome = from_stored(row.time), row.outcome or None
    return EpisodeRecord(scope, row.key, row.text, time, outcome, row.utc_offset, row.trail, json.loads(row.metadata))


def delete(dataset: Dataset, check: Callable[[Dataset], None] = lambda newest: None) -> None:
    """Delete every version, with its runs, traces, stored replies and cached vectors. The ledger stays."""
    exposure.catch_up(dataset.team_id)
    with transaction.atomic():
        Team.objects.select_for_update(no_key=True).get(pk=dataset.team_id)
        versions = list(dataset.versions)
        if not versions:
            return
        check(versions[-1])
        ids = [each.pk for each in versions]
        accounts = Account.objects.filter(dataset_id__in=ids)
        worked_on = accounts.exists()
        delete_accounts(accounts)
        for pk in ids:
            abandoned = timezone.now() - staging.ABANDONED_AFTER  # so that the next load finishes this, if need be
            Dataset.objects.filter(pk=pk).update(version=staging.hidden_version(), created_at=abandoned)
    if worked_on:
        vector_cache.clear()
    staging.discard(ids)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):
        return False


def _identity(case: Case) -> CaseRecord:
    case.extra = {}  # deferred, and of no use to the split
    return case.record


def _sealed(cases: Sequence[CaseRecord], earlier: Sequence[CaseRecord]) -> list[bool]:
    fates = iter(seal([case for case in cases if not case.practice], [case for case in earlier if not case.practice]))
    return [False if case.practice else next(fates) for case in cases]
