"""Storing a dataset's contents as a version, and finding one by its name or its path."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from itertools import islice, takewhile
from pathlib import Path

from django.db import transaction

from benchmarks.data import exposure
from benchmarks.data.digest import digest_of
from benchmarks.data.splits import seal
from benchmarks.formats import SAMPLE, read_files, read_sample
from benchmarks.formats.base import Options
from benchmarks.formats.source import files_at
from benchmarks.models import Case, Dataset, Episode, Scope, from_stored, to_stored
from benchmarks.records import CaseRecord, Contents, EpisodeRecord
from mstar_runtime.text import clean
from providers.models import StoredReply
from teams.errors import Refused
from teams.models import Team, User
from workers.models import Lane

BATCH = 2_000


def find(team: Team, reference: str) -> Dataset:
    """A stored name, as `name` or `name@2`, a path, or `sample`."""
    stored = Dataset.objects.filter(team=team, name=reference).exists() or reference == SAMPLE
    if _exists(path := Path(reference)) and (path.is_file() or not stored):
        return store(team, name_for(path.resolve().name), read_files(files_at([path]), Options()))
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
    """The versions that curation made since the last load, oldest first. The next load leaves their changes out."""
    versions = Dataset.objects.filter(team=team, name=name).select_related("author").order_by("-version")
    return list(takewhile(lambda each: each.note, versions))[::-1]


def name_for(file_name: str) -> str:
    stem = Path(clean(file_name).removesuffix(".gz")).stem
    return re.sub(r"[@/\\\s]+", "-", stem)[:100] or "data"


def checked_name(name: str) -> str:
    name = clean(name).strip()
    if not name or len(name) > 100 or re.search(r"[@/\\\n]", name):
        raise Refused("A dataset's name needs 1 to 100 characters, with no @ or slash.")
    return name


def store(team: Team, name: str, contents: Contents, author: User | None = None, note: str = "") -> Dataset:
    """The same contents again make no new version."""
    name, digest = checked_name(name), digest_of(contents)
    with transaction.atomic():
        Team.objects.select_for_update(no_key=True).get(pk=team.pk)
        versions = Dataset.objects.filter(team=team, name=name).order_by("version")
        previous = versions.last()
        if previous and (previous.digest, previous.scorer) == (digest, contents.scorer):
            return previous
        if not note and (undone := curated(team, name)):
            warning = f"It was loaded from files, without the cases added, corrected or excluded up to {undone[-1]}."
            contents = replace(contents, warnings=(*contents.warnings, warning))
        earlier = Case.objects.filter(dataset__in=versions).select_related("scope").defer("extra").order_by("pk")
        sealed = _sealed(contents.cases, [_identity(case) for case in earlier])
        scopes = _scopes(team, contents, Scope.objects.filter(datasets__in=versions))
        dataset = Dataset.objects.create(
            team=team,
            name=name,
            version=previous.version + 1 if previous else 1,
            digest=digest,
            author=author,
            note=note,
            warnings=[clean(warning) for warning in contents.warnings],
            scope_count=len(scopes),
            episode_count=len(contents.episodes),
            case_count=len(contents.cases),
            sealed_count=sum(sealed),
            **{field: getattr(contents, field) for field in ("format", "scorer", "environment", "credit")},
        )
        dataset.scopes.set(scopes.values())
        rows = (
            _case(dataset, scopes[case.scope], case, each) for case, each in zip(contents.cases, sealed, strict=True)
        )
        while batch := list(islice(rows, BATCH)):
            Case.objects.bulk_create(batch)
        exposure.record_open(dataset)
    return dataset


def contents_of(dataset: Dataset) -> Contents:
    """With no split named, so that storing it again keeps each assignment and assigns what is new."""
    names = dict(dataset.scopes.values_list("pk", "name"))
    rows = Episode.objects.filter(scope__datasets=dataset).order_by("scope", "position")
    episodes = (EpisodeRecord(names[e.scope_id], e.key, e.text, from_stored(e.time), e.outcome or None) for e in rows)
    cases = (replace(case.record, sealed=None) for case in dataset.cases.select_related("scope").order_by("pk"))
    about = (dataset.scorer, dataset.credit, tuple(dataset.warnings), dataset.environment)
    return Contents(dataset.format, tuple(episodes), tuple(cases), *about)


@transaction.atomic
def delete(dataset: Dataset) -> None:
    """Every version, with the runs, traces and stored replies that hold its text. The ledger holds none, and stays."""
    ids = list(dataset.versions.values_list("pk", flat=True))
    scopes = list(Scope.objects.filter(datasets__in=ids).values_list("pk", flat=True))
    Lane.objects.filter(account__dataset_id__in=ids).delete()
    StoredReply.objects.filter(dataset_id__in=ids).delete()
    Dataset.objects.filter(pk__in=ids).delete()
    for start in range(0, len(scopes), 500):
        Scope.objects.filter(pk__in=scopes[start : start + 500]).delete()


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


def _scopes(team: Team, contents: Contents, reusable: Iterable[Scope]) -> dict[str, Scope]:
    grouped = defaultdict[str, list[EpisodeRecord]](list)
    for episode in contents.episodes:
        grouped[episode.scope].append(episode)
    known = {(scope.name, scope.digest): scope for scope in reusable}
    scopes = {}
    for name in dict.fromkeys([*grouped, *(case.scope for case in contents.cases)]):
        digest = digest_of(Contents("", tuple(grouped[name]), ()))
        size = {"episode_count": len(grouped[name]), "chars": sum(len(episode.text) for episode in grouped[name])}
        scopes[name] = known.get((name, digest)) or Scope(team=team, name=name, digest=digest, **size)
    fresh = Scope.objects.bulk_create([scope for scope in scopes.values() if not scope.pk], BATCH)
    rows = (
        Episode(scope=scope, position=position, key=e.id, text=e.text, time=to_stored(e.time), outcome=e.outcome or "")
        for scope in fresh
        for position, e in enumerate(grouped[scope.name])
    )
    while batch := list(islice(rows, BATCH)):
        Episode.objects.bulk_create(batch)
    return scopes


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
        sealed=sealed,
        practice=case.practice,
        origin=case.origin,
        extra=dict(case.extra),
    )
