"""What a team has forgotten, kept as hashes, so that loading old files does not bring it back."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from django.db.models import Max

from benchmarks.data.masking import masked_case
from benchmarks.models import Tombstone, from_stored
from formats.ids import fingerprint
from formats.logs.trails import HISTORY, Trail, pieces_of
from formats.records import DEFAULT_SCOPE, RECALL, REPORTED, CaseRecord, Contents, EpisodeRecord
from formats.tidying import NAME_CHARS
from mstar_runtime.masking import LEVELS, forms_of
from mstar_runtime.text import counted
from teams.models import Team

Marks = dict[str, datetime]  # each hash, and the time in UTC until which it is forgotten
_SUFFIX = re.compile(r"(~[0-9a-f]{8})+$")  # given to an episode whose id was taken


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def mark(*parts: str) -> str:
    return fingerprint(*parts)[:20]


def short(name: str) -> str:
    """Fit a store's scope or id into a dataset, which allows shorter names."""
    return name if len(name) <= NAME_CHARS else f"{name[: NAME_CHARS - 21]}~{mark(name)}"


def scope_mark(scope: str) -> str:
    return f"scope {mark(scope)}"


def recalls_mark(scope: str) -> str:
    return f"recalls {mark(scope)}"


def episode_mark(hashed: str) -> str:
    """Make the mark of an episode from the hash of its scope and id, or of those and its text."""
    return f"episode {hashed}"


def is_numbered(key: str) -> bool:
    """Tell whether a reader gave this id. In another file, the same id is then another episode."""
    return bool(re.fullmatch(r"#\d+", key))


def id_marks(scope: str, key: str) -> list[str]:
    return [episode_mark(mark(scope, each)) for each in (key, _SUFFIX.sub("", key))]


def marks_of_episode(episode: EpisodeRecord) -> list[str]:
    """Return the marks by which an erased episode is known again. One with no id is known by its first lines too."""
    forms = [_starts(replace(episode, text=text)) for text in forms_of(episode.text)]  # it may come back masked
    whole = [f"text {starts[-1]}" for starts in forms]
    if is_numbered(episode.id):
        return [*whole, *(f"start {each}" for starts in forms for each in starts)]
    return [*whole, *id_marks(episode.scope, episode.id)[:1]]


def mark_of_case(case: CaseRecord) -> str:
    return f"case {mark(case.scope, case.question, case.answer, str(case.time))}"


def remember(team: Team, marks: Marks, dataset: str) -> None:
    rows = (
        Tombstone(team=team, dataset=dataset, mark=each, until=time.replace(tzinfo=UTC)) for each, time in marks.items()
    )
    Tombstone.objects.bulk_create(rows, batch_size=1_000)


class Forgotten:
    """What may not enter the dataset of one name."""

    def __init__(self, team: Team, dataset: str = "") -> None:
        self._rows = Tombstone.objects.filter(team=team, dataset__in=["", dataset])
        self._count = self._rows.count()
        latest = self._rows.values_list("mark").annotate(latest=Max("until"))
        self._marks = {each: from_stored(time) or datetime.min for each, time in latest}
        # Every file with no users has this scope, so only the episodes and cases that were erased stay out.
        self._marks.pop(scope_mark(DEFAULT_SCOPE), None)

    def is_outdated(self) -> bool:
        return self._rows.count() != self._count

    def until(self, marks: Iterable[str]) -> datetime:
        """Return the latest time until which any of these is forgotten, or `datetime.min` if none is."""
        return max((self._marks.get(each, datetime.min) for each in marks), default=datetime.min)

    def has_episode(self, episode: EpisodeRecord) -> bool:
        """Tell whether it is from before a forgetting: by its time, or with none, by its id or its text."""
        if not self._marks:
            return False
        named = not is_numbered(episode.id)
        by_id = self.until(id_marks(episode.scope, episode.id) if named else ())
        by_text = datetime.min
        for text in forms_of(episode.text):  # what was forgotten may have been masked
            starts = _starts(replace(episode, text=text))
            by_text = max(by_text, self.until([f"start {starts[-1]}", *(f"text {each}" for each in starts)]))
        if min(by_id, by_text) > datetime.min:  # it has grown since, and still holds the forgotten lines
            return True
        if episode.time is None or episode.time > now():  # a time in the future tells nothing
            return max(by_id, by_text) > datetime.min
        return episode.time < max(by_id, by_text, self.until([scope_mark(episode.scope)]))

    def without_history(self, episode: EpisodeRecord) -> EpisodeRecord:
        """Take the forgotten episodes out of the history that a later call sent again."""
        if not (self._marks and episode.trail):
            return episode
        trail, pieces = Trail.parse(episode.trail), pieces_of(episode.text)
        history = {number for number, each in enumerate(trail.marks) if each.lower() == HISTORY}
        if not history or len(pieces) != len(trail.marks):
            return episode
        gone = set[int]()
        for start in history:
            digest, end = hashlib.sha256(mark(episode.scope).encode()), start
            while end in history:
                digest.update(f"{pieces[end]}\n".encode(errors="replace"))
                end += 1
                if f"text {digest.hexdigest()[:20]}" in self._marks:
                    gone.update(range(start, end))
        kept = [number for number in range(len(pieces)) if number not in gone] or [len(pieces) - 1]
        trail = replace(trail, marks=tuple(trail.marks[number] for number in kept))
        return replace(episode, text="\n".join(pieces[number] for number in kept), trail=str(trail))

    def has_case(self, case: CaseRecord) -> bool:
        if not self._marks:
            return False
        if any(mark_of_case(masked_case(case, level)) in self._marks for level in LEVELS):
            return True
        marks = [scope_mark(case.scope)]
        if RECALL in case.extra:
            marks.append(recalls_mark(case.scope))
        return bool(case.time and case.time < self.until(marks))

    def left_out_of(self, contents: Contents) -> Contents:
        """Return the contents without what was forgotten, and with a note of how much that was."""
        if not self._marks:
            return contents
        gone = {(each.scope, each.id) for each in contents.episodes if self.has_episode(each)}
        old_scopes = {scope for scope, _ in gone}

        def stays(case: CaseRecord) -> bool:
            if self.has_case(case) or any((case.scope, span.episode) in gone for span in case.evidence):
                return False
            if case.time or case.evidence or case.scope not in old_scopes:
                return True
            return not (REPORTED in case.extra or scope_mark(case.scope) in self._marks)

        episodes = tuple(each for each in contents.episodes if (each.scope, each.id) not in gone)
        cases, unanswered = tuple(filter(stays, contents.cases)), tuple(filter(stays, contents.unanswered))
        asked = len(contents.cases) + len(contents.unanswered) - len(cases) - len(unanswered)
        notes = [each for each in contents.warnings if not any(_names(each, scope) for scope in old_scopes)]
        notes += left_out(len(gone), asked)
        if undated := sum(not each.time and scope_mark(each.scope) in self._marks for each in episodes):
            taken = counted(undated, "episode of a forgotten scope has", "episodes of forgotten scopes have")
            notes.append(f"{taken} no time and a text not seen before, and counted as said after the forgetting.")
        return replace(contents, episodes=episodes, cases=cases, unanswered=unanswered, warnings=tuple(notes))


def left_out(episodes: int, cases: int) -> list[str]:
    if not (episodes or cases):
        return []
    return [f"Left out {counted(episodes, 'episode')} and {counted(cases, 'case')} that the team has forgotten."]


def _names(note: str, scope: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(scope)}(?!\w)", note, re.ASCII))


def _starts(episode: EpisodeRecord) -> list[str]:
    """Hash its scope with its first line, then with its first two, and so on up to its whole text."""
    digest, hashes = hashlib.sha256(mark(episode.scope).encode()), []
    for line in episode.text.split("\n"):
        digest.update(f"{line}\n".encode(errors="replace"))
        hashes.append(digest.hexdigest()[:20])
    return hashes
