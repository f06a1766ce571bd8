"""Finds the rows that a forgetting takes, by scope and id, in every version of a team's datasets. Hidden ones count."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from typing import Any

from django.db.models import QuerySet

from benchmarks.data import datasets, forgotten
from benchmarks.data.forgotten import Marks
from benchmarks.models import Case, Dataset, Drafting, Episode, Scope
from formats.logs.cuts import Cut, case_after
from formats.records import RECALL, REPORTED
from intake.forgetting.rules import Quotes
from mstar_runtime.masking import PERSONAL, Masker
from teams.models import Team


@dataclass(frozen=True)
class Request:
    team: Team
    marks: Marks  # of the scopes, episodes and recalls to forget
    dataset: str = ""  # the name of the only dataset that is to forget them


@dataclass(frozen=True)
class Affected:
    team: Team
    versions: list[int] = field(default_factory=list)  # those that hold any of it
    scopes: set[int] = field(default_factory=set)  # those that lose something
    emptied: list[Scope] = field(default_factory=list)  # those that go, with all their cases
    episodes: dict[Episode, datetime] = field(default_factory=dict)  # each with the time of its forgetting
    cases: list[Case] = field(default_factory=list)
    drafts: dict[Drafting, set[int]] = field(default_factory=dict)  # by their index
    cuts: dict[int, dict[tuple[str, str], Cut]] = field(default_factory=dict)  # by the scope's row, then name and id

    @property
    def case_ids(self) -> set[int]:
        return {case.pk for case in self.cases}

    @property
    def texts(self) -> list[str]:
        names = [scope.name for scope in self.emptied]
        return [*(each.text for each in self.episodes), *(case.question for case in self.cases), *names]

    @cached_property
    def quotes(self) -> Quotes:
        """Return a matcher of the forgotten words, less the stock phrases that other customers' episodes have."""
        scopes = Scope.objects.filter(datasets__in=self.versions)
        others = scopes.exclude(name__in=Scope.objects.filter(pk__in=self.scopes).values("name"))
        details = set(_strings(each.metadata for each in self.episodes))
        if details:
            details -= set(_strings(Episode.objects.filter(scope__in=others).values_list("metadata", flat=True)))
        quotes = Quotes([*self.texts, *details])
        quotes.allow(Episode.objects.filter(scope__in=others).values_list("text", flat=True).iterator())
        return quotes


def _strings(metadata: Iterable[str]) -> Iterator[str]:
    """Yield every text among the values of these JSON objects."""
    waiting = list(map(json.loads, metadata))
    while waiting:
        if isinstance(value := waiting.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value


def find(request: Request) -> Affected:
    """Find the episodes that are named, and the cases and drafts that rest on them."""
    versions, scopes = Dataset.with_hidden.filter(team=request.team), Scope.objects.filter(team=request.team)
    if request.dataset:
        versions = versions.filter(name=request.dataset)
        scopes = scopes.filter(pk__in=versions.values("scopes"))
    rows = Episode.objects.filter(scope__in=scopes).select_related("scope")
    episodes = {row: time for row in rows.iterator() if (time := _forgotten_at(row, request.marks))}
    episodes |= _copies(episodes, rows)
    cuts = defaultdict[int, dict[tuple[str, str], Cut]](dict)
    for row, cut in _in_histories(episodes, rows).items():
        if cut.rest.text:
            cuts[row.scope_id][row.scope.name, row.key] = cut
        else:
            episodes[row] = max(episodes.values())
    keys, counts = defaultdict[int, set[str]](set), Counter(episode.scope_id for episode in episodes)
    for episode in episodes:
        keys[episode.scope_id].add(episode.key)
    emptied = {
        scope.pk: scope
        for scope in scopes
        if forgotten.has_scope(request.marks, scope.name) or counts.get(scope.pk) == scope.episode_count
    }
    gone = {each.name for each in emptied.values()} - {each.name for each in scopes if each.pk not in emptied}
    losing = {each.scope.name for each in episodes}

    def goes(scope: str, extra: dict[str, Any]) -> bool:
        """Any question from production may quote an episode, so those of a scope go with any of its episodes."""
        recalls = map(forgotten.recalls_mark, forgotten.spellings(scope))
        if scope in gone or (RECALL in extra and any(each in request.marks for each in recalls)):
            return True
        return scope in losing and REPORTED in extra

    cases = [
        case
        for case in Case.objects.filter(scope__in=scopes).select_related("scope").iterator()
        if case.scope_id in emptied
        or goes(case.scope.name, case.extra)
        or any(span[0] in keys[case.scope_id] for span in case.evidence)
        or (case.scope_id in cuts and not case_after(case.record, cuts[case.scope_id]))
    ]
    drafts = defaultdict[Drafting, set[int]](set)
    for drafting in Drafting.objects.filter(dataset__in=versions):
        held = set(drafting.dataset.versions.values_list("scopes", flat=True))
        lost = {(each.scope.name, each.key) for each in episodes if each.scope_id in held}
        lost |= {name for scope_id in held & cuts.keys() for name in cuts[scope_id]}
        for index, draft in enumerate(drafting.drafts):
            cited = [each["span"][0] for each in (draft, *draft.get("more", ())) if "span" in each]
            if "closed" not in draft and (
                forgotten.has_scope(request.marks, draft["scope"])
                or goes(draft["scope"], draft.get("extra", {}))
                or any((draft["scope"], key) in lost for key in cited)
            ):
                drafts[drafting].add(index)
    touched = {*counts, *cuts, *emptied, *(case.scope_id for case in cases)}
    holding = list(versions.filter(scopes__in=touched).distinct().values_list("pk", flat=True))
    return Affected(request.team, holding, touched, list(emptied.values()), episodes, cases, dict(drafts), dict(cuts))


def _in_histories(named: dict[Episode, datetime], rows: QuerySet[Episode]) -> dict[Episode, Cut]:
    """Find their words in the history of the scopes' other calls, where an earlier version may have stored them."""
    records = [datasets.episode_record(each.scope.name, each) for each in named]
    marks = {mark for each in records for mark in forgotten.marks_of_episode(each)}
    logged = {each.scope for each in records if each.trail}  # a release stored calls with no trail
    cuts = {}
    for row in rows.filter(scope__name__in={each.scope for each in records}).iterator():
        if row in named:
            continue
        record = datasets.episode_record(row.scope.name, row)
        if cut := forgotten.forgotten_history(record, marks, guess=record.scope in logged):
            cuts[row] = cut
    return cuts


def _copies(named: dict[Episode, datetime], rows: QuerySet[Episode]) -> dict[Episode, datetime]:
    """Find the same episodes where no id tells: with the same scope, time and text, however it was masked.

    An earlier version may have the text behind its history, which an append has since moved to older episodes.
    """
    masked, by_time = cache(Masker(PERSONAL).text), defaultdict[object, list[Episode]](list)
    for each in named:
        by_time[each.scope.name, each.time].append(each)
    copies = {}
    for row in rows.filter(scope__name__in={each.scope.name for each in named}).iterator():
        if row in named:
            continue
        for each in by_time[row.scope.name, row.time]:
            no_id = forgotten.is_numbered(row.key) or forgotten.is_numbered(each.key)
            had_history = row.key == each.key and masked(row.text).endswith("\n" + masked(each.text))
            if no_id and (had_history or masked(row.text) == masked(each.text)):
                copies[row] = named[each]
    return copies


def _forgotten_at(episode: Episode, marks: Marks) -> datetime | None:
    own = list[str]()
    for scope in forgotten.spellings(episode.scope.name):
        own += [forgotten.scope_mark(scope), *forgotten.id_marks(scope, episode.key)]
        own.append(forgotten.episode_mark(forgotten.mark(scope, episode.key, episode.text)))
        if forgotten.is_numbered(episode.key):
            own.append(forgotten.episode_mark(forgotten.mark(scope, forgotten.served_id(episode.key, episode.text))))
    return max((marks[each] for each in own if each in marks), default=None)
