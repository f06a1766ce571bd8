"""Loads files or a served memory's store under a name: in place of what the dataset holds, or added to it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.data import curation, datasets, health, masking, replacing
from benchmarks.data.datasets import Commit
from benchmarks.data.forgotten import Forgotten
from benchmarks.models import Case, Dataset, Episode, Scope
from benchmarks.scorers import scorable
from formats import read_files
from formats.base import Options
from formats.records import CaseRecord, Contents
from formats.source import File
from intake import forgetting
from intake.drafting.asking import ask_for_answers
from intake.forgetting.erasing import Erased
from intake.merging import Merged, merged
from intake.overlaps import reconciled, with_evidence_moved
from intake.production import stores
from intake.production.stores import Store
from intake.production.taking import StoreImport, with_corrections
from mstar_runtime.masking import LEVELS, SECRETS
from mstar_runtime.text import counted
from teams import audit
from teams.errors import Refused
from teams.models import Team, User


@dataclass(frozen=True)
class Target:
    team: Team
    name: str
    append: bool = False
    scorer: str = ""  # where a person chose one
    by: User | None = None
    mask: str = SECRETS
    routine: str = ""  # the note of an append that no person asked for, which is audited only if it adds something

    def newest(self) -> Dataset | None:
        return Dataset.objects.filter(team=self.team, name=self.name.strip()).order_by("version").last()


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    appended: bool  # to a dataset that was there
    episodes: int  # how many were added
    cases: int
    drafts: int
    erased: Erased
    warnings: tuple[str, ...]  # of this load, which may have made no version to hold them
    masked: int = 0
    encodings: tuple[str, ...] = ()

    def sentences(self) -> list[str]:
        waiting = counted(self.drafts, "reported question waits", "reported questions wait")
        added = f"{addition(self.episodes, self.cases)}." if self.appended else ""
        ask = f"{waiting} for the right answer, on the dataset's page." if self.drafts else ""
        return list(filter(None, [added, ask, str(self.erased)]))

    def notes(self, about_dataset: list[str]) -> list[str]:
        """Join this load's warnings to notes about the dataset, without those that an earlier load left on it."""
        earlier = self.dataset.warnings if self.appended and not (self.episodes or self.cases) else []
        return list(dict.fromkeys([*self.warnings, *(note for note in about_dataset if note not in earlier)]))

    def report(self) -> dict[str, Any]:
        report = health.dataset_report(self.dataset)
        return report | {
            "warnings": self.notes(report["warnings"]),
            "added": {"episodes": self.episodes, "cases": self.cases, "drafts": self.drafts},
            "masked": self.masked,
            "encodings": list(self.encodings),
            "forgotten": self.erased.to_json(),
        }


def addition(episodes: int, cases: int) -> str:
    if not (episodes or cases):
        return "Appended no new episode or case"
    return f"Appended {counted(episodes, 'episode')} and {counted(cases, 'case')}"


def read(files: Sequence[File], options: Options, target: Target) -> Contents | Store:
    return stores.among(files) or read_files(files, aware_of(target, options))


def aware_of(target: Target, options: Options) -> Options:
    """Add the dataset's own episodes to the options of an append, since new cases may name them."""
    if not (newest := target.append and target.newest()):
        return options
    return replace(options, held=_HeldTexts(newest), remembered=_chosen_columns(newest))


def _chosen_columns(newest: Dataset) -> dict[str, list[str]]:
    """Return what people have said of the dataset's columns, since its contents were last replaced."""
    loaded = newest.versions.filter(columns__isnull=False).order_by("version")
    return loaded.values_list("columns", flat=True).last() or {}


class _HeldTexts(Mapping[str, dict[str, str]]):
    """A version's texts, by scope and id. A scope's are read when they are first asked for."""

    def __init__(self, dataset: Dataset) -> None:
        self._scopes = dict(dataset.scopes.filter(episode_count__gt=0).values_list("name", "pk"))
        self._read: dict[str, dict[str, str]] = {}

    def __getitem__(self, scope: str) -> dict[str, str]:
        if scope not in self._read:
            self._read[scope] = dict(Episode.objects.filter(scope=self._scopes[scope]).values_list("key", "text"))
        return self._read[scope]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scopes)

    def __len__(self) -> int:
        return len(self._scopes)


def load(given: Contents | Store, target: Target, commit: Commit = datasets.PLAINLY) -> Loaded:
    """Store the next version. Start again if another comes first, so that two appends at once lose neither."""
    target = replace(target, name=datasets.checked_name(target.name), mask=masking.checked_level(target.mask))
    erased = forgetting.follow(given, target.team, target.by) if isinstance(given, Store) else Erased()
    while True:
        with suppress(datasets.Superseded):
            before = target.newest()
            loaded = _attempt(given, target, commit, erased)
            if not target.routine or loaded.dataset != before or loaded.drafts:
                verb = "appended to" if loaded.appended else "loaded"
                audit.record(target.team, target.by, f"{verb} {loaded.dataset}")
            return loaded


def planned(given: Contents | Store, target: Target) -> Merged:
    """Return what the next version would hold, less the episodes of scopes that an append leaves alone."""
    newest = target.newest()
    return _plan(given, target, newest, Forgotten(target.team, target.name), _untouched(given, target, newest))[0]


def _untouched(given: Contents | Store, target: Target, newest: Dataset | None) -> list[Scope]:
    """Return the scopes that an append need not merge. A store may update any, and stricter masking rewrites all."""
    if not (newest and target.append) or isinstance(given, Store):
        return []
    if LEVELS.index(masking.checked_level(target.mask)) > LEVELS.index(newest.mask):
        return []
    named = {each.scope for each in given.episodes} | {case.scope for case in (*given.cases, *given.unanswered)}
    return [scope for scope in newest.scopes.all() if scope.name not in named]


def _plan(
    given: Contents | Store, target: Target, newest: Dataset | None, forgotten: Forgotten, kept: Sequence[Scope]
) -> tuple[Merged, StoreImport | None, bool]:
    """Return the merge, what it takes from a store, and whether the dataset changes."""

    def scored(contents: Contents) -> Contents:
        return contents if target.scorer else replacing.with_chosen_scorer(newest, contents)

    if isinstance(given, Contents):
        given = forgotten.left_out_of(scorable(given))
    before = datasets.contents_of(newest, without=kept) if newest and target.append else None
    if isinstance(given, Store):
        store_import = StoreImport(given, target.team, target.name, forgotten)
        old, new = store_import.contents(before or Contents(stores.FORMAT, (), ()))
    elif before:
        store_import, old, new = None, before, given
    else:
        given = masking.masked(given, target.mask)
        names = {(each.scope, each.id): each.id for each in given.episodes}
        return Merged(scored(given), names, frozenset(names), len(given.cases)), None, True
    old, new = masking.masked_alike(old, new, target.mask)
    earlier = [masking.masked_case(case, new.mask) for case in _curated_away(newest)] if newest and before else []
    if store_import:
        merge = merged(old, new, earlier, target.scorer)
    else:
        reworded, new = reconciled(old, new)
        new = forgotten.left_out_of(new)  # again, since an episode may have been forgotten by its shorter text
        new = with_corrections(reworded, new, target.team, target.name)
        merge = merged(reworded, replace(new, warnings=tuple(dict.fromkeys(new.warnings))), earlier, target.scorer)
        merge = replace(merge, contents=with_evidence_moved(old, merge.contents))
    merge = replace(merge, contents=scored(merge.contents))
    return merge, store_import, before is None or _comparable(merge.contents) != _comparable(before)


def _attempt(given: Contents | Store, target: Target, commit: Commit, erased: Erased) -> Loaded:
    newest, drafts = target.newest(), 0
    forgotten = Forgotten(target.team, target.name)
    kept = _untouched(given, target, newest)
    merge, store_import, changes = _plan(given, target, newest, forgotten, kept)
    commit = commit.heeding(forgotten)
    contents, appended = merge.contents, bool(newest and target.append)
    if not (appended or contents.episodes or contents.cases or contents.unanswered):
        raise Refused(f"There is no episode and no feedback to load, but for any that were forgotten. {erased}".strip())
    columns = _chosen_columns(newest) if newest and appended else {}
    if isinstance(given, Contents):
        columns.update(given.columns)

    def also(dataset: Dataset) -> None:
        nonlocal drafts
        dataset.mask = contents.mask  # also where no text changed, so that later appends follow it
        dataset.columns = columns
        dataset.save(update_fields=["mask", "columns"])
        if store_import:
            store_import.save(dataset, merge)
        drafts = ask_for_answers(dataset, contents.unanswered)
        commit.also(dataset)

    if newest and not changes:
        dataset = newest
        with commit.transaction():
            datasets.require_newest(newest, newest)
            also(newest)
    else:
        note = (target.routine or addition(len(merge.added), merge.cases)) if appended else ""
        row = Dataset(team=target.team, name=target.name, author=target.by, note=note)
        dataset = datasets.store_after(newest, row, contents, Commit(commit.transaction, also), kept)
    new = [f"There was no dataset {target.name} to append to, so it was made."] if target.append and not newest else []
    counts = (len(merge.added), merge.cases) if dataset != newest else (0, 0)
    warnings = (*contents.warnings, *new, *erased.notes)
    encodings = given.encodings if isinstance(given, Contents) else ()
    return Loaded(dataset, appended, *counts, drafts, erased, warnings, contents.masked, encodings)


def _comparable(contents: Contents) -> object:
    episodes = sorted(contents.episodes, key=lambda each: each.scope)
    return episodes, contents.cases, contents.scorer


def _curated_away(newest: Dataset) -> list[CaseRecord]:
    """Return the cases that people have corrected or excluded since the last replacement, as they were before."""
    cases = Case.objects.filter(dataset__in=newest.versions).select_related("scope")
    return [
        case.record
        for edit in datasets.curated(newest.team, newest.name)
        for case in cases.filter(dataset__version=edit.version - 1, key=curation.changed_key(edit))
    ]
