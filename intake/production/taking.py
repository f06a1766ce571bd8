"""Turns a store's episodes and feedback into a dataset's, and keeps note of which they are."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from benchmarks.data import datasets
from benchmarks.data.forgotten import Forgotten, left_out, mark, served_id, short
from benchmarks.models import Dataset, Source
from formats.base import reading
from formats.records import COMMENT, RECALL, REPORTED, CaseRecord, Contents, EpisodeRecord
from intake.merging import Merged, Name
from intake.production.register import Entry, entries_of, sources_of, successors
from intake.production.stores import FORMAT, Store
from mstar_runtime.chat import Message
from mstar_runtime.masking import forms_of
from mstar_runtime.serving.store.events import Event, StoredRecall, parse_time
from mstar_runtime.text import counted
from teams.models import Team

ORIGIN = "feedback in production"
Changed = dict[Name, tuple[str, EpisodeRecord]]  # the old text, and the new episode


class StoreImport:
    """One load of a store into a dataset. Call `contents`, and then `save`."""

    def __init__(self, store: Store, team: Team, name: str, forgotten: Forgotten) -> None:
        self._store, self._all = store, _sources(team, name)
        self._revisions = dict(self._all.values_list("pk", "revision"))
        self._source = next((each for each in sources_of(store, team) if each.pk in self._revisions), None)
        self._entries = entries_of(self._source)
        latest = {entry.name: seq for seq, entry in sorted(self._entries.items())}
        writes = [  # an old copy of the store does not bring back an earlier text
            event
            for event in store.events
            if event.kind == "write" and event.seq >= latest.get(mark(event.scope, event.episode), 0)
        ]
        with reading(store.name):
            earlier = defaultdict[str, list[tuple[int, datetime]]](list)
            for event, time in forgettings(store):
                earlier[event.scope].append((event.seq, time))
            self._writes = [e for e in writes if not forgotten.has_episode(_as_written(e, earlier[e.scope]))]
            self._recalls = [r for r in store.recalls if not forgotten.has_case(replace(_case(r), time=_utc(r.time)))]
        self._left_out = left_out(len(writes) - len(self._writes), len(store.recalls) - len(self._recalls))
        self._episodes: dict[int, EpisodeRecord] = {}

    def contents(self, old: Contents) -> tuple[Contents, Contents]:
        """Return the dataset's contents with the store's updates made in them, and the store's contents."""
        with reading(self._store.name):
            self._episodes = {event.seq: _episode(event) for event in self._writes if event.body["text"].strip()}
            cases = [(recall, _case(recall)) for recall in self._recalls]
        wanted = [(recall, case) for recall, case in cases if case.answer or REPORTED in case.extra]
        dated = self._date_later_episodes(wanted)
        old, updated = self._updated(old)
        new = Contents(
            FORMAT,
            tuple(self._episodes.values()),
            tuple(case for _, case in wanted if case.answer),
            warnings=tuple(self._notes(len(cases) - len(wanted), dated, updated, self._seeing_later_text(wanted))),
            unanswered=tuple(case for _, case in wanted if not case.answer),
        )
        return old, new

    def save(self, dataset: Dataset, merge: Merged) -> None:
        """Record which episodes were taken. Call this in the transaction that brings the version into view."""
        Team.objects.select_for_update(no_key=True).get(pk=dataset.team_id)
        if dict(self._all.values_list("pk", "revision")) != self._revisions:
            raise datasets.Superseded(f"{dataset.name} was changed meanwhile. Try again.")
        entries, store = self._entries, self._store
        texts = {(each.scope, each.id): each.text for each in merge.contents.episodes}
        owned = {e.here for each in self._all for e in entries_of(each).values() if e.own}
        names = {entry.name for entry in entries.values() if entry.own}
        for event in (event for event in self._writes if event.seq in self._episodes):
            episode, name = self._episodes[event.seq], mark(event.scope, event.episode)
            key = merge.keys[episode.scope, episode.id]
            here = mark(episode.scope, key, texts[episode.scope, key])
            known = entries.get(event.seq)
            added = (episode.scope, episode.id) in merge.added
            if added or not known:
                own = added or here in owned or name in names
                entries[event.seq] = Entry(name, mark(event.body["text"]), here, own)
            elif known.own and known.here != here and texts[episode.scope, key] in forms_of(episode.text):
                entries[event.seq] = known._replace(here=here)  # it has been masked since
        source = self._source or Source(team_id=dataset.team_id, dataset=dataset)
        source.identity, source.place = store.identity or source.identity, store.place or source.place
        source.recorded = store.format > 1
        source.register, source.revision = {"episodes": entries}, source.revision + 1
        source.save()

    def _date_later_episodes(self, asked: list[tuple[StoredRecall, CaseRecord]]) -> int:
        """Date the undated episodes that follow a recall, or its case would see its correction. Return how many."""
        numbers, before = self._datable(), dict[int, datetime]()
        for recall, case in asked:
            later = numbers.get(case.scope, [])
            if case.time and (index := bisect_right(later, recall.body["head"])) < len(later):
                before[later[index]] = max(before.get(later[index], case.time), case.time)
        latest, dated = dict[str, datetime](), 0
        for seq, episode in self._episodes.items():
            time = episode.time or before.get(seq, datetime.min)
            if time > latest.get(episode.scope, datetime.min):
                latest[episode.scope] = time
                self._episodes[seq] = replace(episode, time=time)
                dated += seq in before
        return dated

    def _datable(self) -> dict[str, list[int]]:
        """List each scope's undated events, but for updates: these keep their place, so a time would hide the rest."""
        numbers, oldest = defaultdict[str, list[int]](list), dict[str, int]()
        for seq, episode in reversed(self._episodes.items()):
            oldest[episode.scope] = min(seq, oldest.get(episode.scope, seq))
            if seq == oldest[episode.scope] and not episode.time:
                numbers[episode.scope].append(seq)
        return {scope: found[::-1] for scope, found in numbers.items()}

    def _seeing_later_text(self, asked: Iterable[tuple[StoredRecall, CaseRecord]]) -> int:
        """Count the cases that see an episode updated after their recall, or written then with an earlier time."""
        so_far = defaultdict[str, list[tuple[datetime, int]]](lambda: [(datetime.min, 0)])
        for seq, episode in self._episodes.items():
            time, newest = so_far[episode.scope][-1]
            so_far[episode.scope].append((max(time, episode.time or time), max(newest, seq)))
        count = 0
        for recall, case in asked:
            seen = so_far[case.scope]
            position = bisect_left(seen, (case.time or datetime.max, 0))
            _, newest = seen[max(position - 1, 0)]
            count += newest > recall.body["head"]
        return count

    def _updated(self, old: Contents) -> tuple[Contents, int]:
        """Apply the store's updates to the episodes that came from it or filled it, and count them."""
        episodes, changed = list(old.episodes), Changed()
        places = _places(episodes)
        own = {e.name: places[e.here] for e in self._entries.values() if e.own and e.here in places}
        filled, replaced = self._changed_since_fill(episodes, places), _replaced(self._all, places)
        for event in (event for event in self._writes if event.seq in self._episodes):
            now, known = self._episodes[event.seq], self._entries.get(event.seq)
            if (index := own.get(mark(event.scope, event.episode))) is not None:
                now = replace(now, id=episodes[index].id)
            elif known and known.here in replaced:  # another store has corrected it
                self._episodes[event.seq] = episodes[replaced[known.here]]
                continue
            elif (index := filled.get((now.scope, now.id))) is None:
                continue
            was = episodes[index]
            if now.text != was.text and was.text in forms_of(now.text):  # it was masked, and not updated
                now = replace(now, text=was.text)
            time = now.time if event.body["time"] else max(filter(None, [now.time, was.time]), default=None)
            episodes[index] = self._episodes[event.seq] = replace(now, time=time)
            if (now.id, now.text) != (was.id, was.text):
                changed[was.scope, was.id] = was.text, now
        cases = tuple(_refitted(case, changed) for case in old.cases)
        return replace(old, episodes=tuple(episodes), cases=cases), len(changed)

    def _changed_since_fill(self, episodes: list[EpisodeRecord], places: dict[str, int]) -> dict[Name, int]:
        """Find the dataset's episodes that filled the store and have changed there. Map the store's id to the index.

        The store must have had the whole text. A numbered episode's id there proves that, since it holds a hash of
        the text. For any other, an earlier load must have seen that text in the store.
        """
        seen = {(places[e.here], e.text) for e in self._entries.values() if e.here in places}
        not_taken = {(each.scope, each.id): each for seq, each in self._episodes.items() if seq not in self._entries}
        held, found = {(each.scope, each.id) for each in episodes}, {}
        for index, was in enumerate(episodes):
            name = (was.scope, served_id(was.id, was.text))
            now = not_taken.get(name)
            if now is None or _unchanged(was, now):
                continue
            proven_by_id = name not in held
            if proven_by_id or (now.id == was.id and any((index, mark(text)) in seen for text in forms_of(was.text))):
                found[name] = index
        return found

    def _notes(self, praised: int, dated: int, updated: int, seeing: int) -> Iterator[str]:
        yield from self._left_out
        if blank := len(self._writes) - len(self._episodes):
            yield f"{counted(blank, 'episode has no text, and was', 'episodes have no text, and were')} left out."
        if praised:
            yield f"{counted(praised, 'recall')} had feedback with no answer and no complaint, which makes no case."
        if dated:
            yield (
                f"{counted(dated, 'episode')} with no time took the time of the recall before, so that a case "
                "does not see what was written after it."
            )
        if updated:
            yield (
                f"{counted(updated, 'episode was', 'episodes were')} updated in the store. Earlier versions keep the "
                "earlier text. Check the cases that rest on it."
            )
        if seeing:
            yield (
                f"{counted(seeing, 'question sees', 'questions see')} an episode that was updated or written after the "
                "recall, and that may hold the answer. Such a case can pass although it failed in production."
            )


def with_corrections(old: Contents, new: Contents, team: Team, name: str) -> Contents:
    """Return a file's contents, with the dataset's text in place of each that a store has since corrected."""
    sources = list(_sources(team, name))
    replaced = _replaced(sources, _places(old.episodes)) if sources else {}
    if not replaced:
        return new
    episodes, changed = list(new.episodes), Changed()
    for here, index in _places(new.episodes).items():
        if here in replaced:
            was, episodes[index] = episodes[index], old.episodes[replaced[here]]
            changed[was.scope, was.id] = was.text, episodes[index]
    if not changed:
        return new
    note = f"{counted(len(changed), 'episode was', 'episodes were')} corrected in a store, and the correction stays."
    cases = tuple(_refitted(case, changed) for case in new.cases)
    return replace(new, episodes=tuple(episodes), cases=cases, warnings=(*new.warnings, note))


def _sources(team: Team, name: str) -> QuerySet[Source]:
    return Source.objects.filter(team=team, dataset__name=name, dataset__version__gt=0)


def _places(episodes: Iterable[EpisodeRecord]) -> dict[str, int]:
    """Map each episode's hash, which the register calls `here`, to its index."""
    return {mark(each.scope, each.id, each.text): index for index, each in enumerate(episodes)}


def _replaced(sources: Iterable[Source], places: dict[str, int]) -> dict[str, int]:
    """Map the hash of each text that the dataset no longer has to the index of the episode that replaced it."""
    return {old: places[new] for old, new in successors(sources).items() if new in places and old not in places}


def _unchanged(was: EpisodeRecord, now: EpisodeRecord) -> bool:
    """Tell whether a store's episode is the dataset's, as it is or masked."""
    return now.time == was.time and (now.text == was.text or now.text in forms_of(was.text))


def forgettings(store: Store) -> list[tuple[Event, datetime]]:
    """Return the store's records of a forgetting, oldest first, each with its time."""
    events = (event for event in store.events if event.kind == "forget" and event.body["what"] != "version")
    return [(event, _utc(event.body["at"])) for event in sorted(events, key=lambda event: event.seq)]


def _utc(time: str) -> datetime:
    return datetime.fromisoformat(time).replace(tzinfo=None)


def _as_written(event: Event, forgotten_at: list[tuple[int, datetime]]) -> EpisodeRecord:
    """Date an episode no earlier than the forgettings that the store had before it, whatever time it was given."""
    episode = _episode(event)
    times = [episode.time, *(time for seq, time in forgotten_at if seq < event.seq)]
    return replace(episode, time=max(filter(None, times), default=None))


def _episode(event: Event) -> EpisodeRecord:
    body = event.body
    about = (parse_time(body["time"]), body["outcome"] or None, body.get("utc_offset") or None)
    return EpisodeRecord(
        short(event.scope), short(event.episode), body["text"], *about, metadata=body.get("metadata", {})
    )


def is_failure(feedback: Mapping[str, Any]) -> bool:
    """Tell whether feedback reports a wrong answer: by a thumbs-down, or by the right answer with no praise."""
    helpful = feedback.get("helpful")
    return helpful is False or (helpful is None and bool(feedback.get("answer", "").strip()))


def _case(recall: StoredRecall) -> CaseRecord:
    """Make a case of a recall's feedback. An answer that came with praise is a case, but no failure."""
    body, feedback = recall.body, recall.body["feedback"]
    answer, failed = feedback.get("answer", "").strip(), is_failure(feedback)
    report = {REPORTED: feedback.get("given") or True}
    if comment := feedback.get("comment"):
        report[COMMENT] = comment
    return CaseRecord(
        short(recall.scope),
        f"recall-{recall.id}",
        (*map(Message.from_json, body["earlier"]), Message("user", body["question"])),
        answer,
        category="feedback",
        time=parse_time(body["now"]) or _utc(recall.time),
        extra={RECALL: recall.id} | (report if failed else {}),
        origin=ORIGIN,
        utc_offset=body.get("utc_offset"),
    )


def _refitted(case: CaseRecord, changed: Changed) -> CaseRecord:
    """Move a case's evidence to where its words are in the new text, or to the whole episode if they are gone."""
    spans = []
    for span in case.evidence:
        if change := changed.get((case.scope, span.episode)):
            old, new = change
            quote = old[span.start : span.end]
            start = new.text.find(quote)
            end = start + len(quote) if start >= 0 else len(new.text)
            spans.append(replace(span, episode=new.id, start=max(start, 0), end=end))
        else:
            spans.append(span)
    return replace(case, evidence=tuple(spans))
