"""What a team has forgotten, kept as hashes, so that loading old files does not bring it back."""

import hashlib
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from django.db.models import Max

from benchmarks.data.masking import masked_case
from benchmarks.models import Tombstone, from_stored
from formats.ids import fingerprint
from formats.logs.cuts import Cut, case_after, history_in
from formats.logs.history import key_of
from formats.logs.trails import pieces_of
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


def composed(scope: str) -> str:
    return unicodedata.normalize("NFC", scope)


def spellings(scope: str) -> set[str]:
    """Return the Unicode forms of a name. Its marks may have been made from any of them."""
    return {scope, composed(scope), unicodedata.normalize("NFD", scope)}


def has_scope(marks: Container[str], scope: str) -> bool:
    return any(scope_mark(name) in marks for name in spellings(scope))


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


def served_id(key: str, text: str) -> str:
    """Return the id that an episode has in a store. A number gains a hash of the text, so that it names no other."""
    return f"{key}~{mark(text)[:8]}" if is_numbered(key) else key


def id_marks(scope: str, key: str) -> list[str]:
    return [episode_mark(mark(scope, each)) for each in (key, _SUFFIX.sub("", key))]


def marks_of_episode(episode: EpisodeRecord) -> list[str]:
    """Return the marks by which an erased episode is known again. One with no id is known by its first lines too."""
    episode = replace(episode, scope=composed(episode.scope))
    texts = [episode.text]
    if episode.trail:  # another export may have the call without its history
        texts += filter(None, [Cut(episode, history_in(episode)).rest.text])
    masked = {form for text in texts for form in forms_of(text)}  # it may come back masked
    forms = [_starts(replace(episode, text=text)) for text in masked]
    respelt = {"\n".join(map(key_of, pieces_of(text))) for text in masked if episode.trail}
    whole = [f"text {_starts(replace(episode, text=text))[-1]}" for text in masked | respelt]
    if is_numbered(episode.id):
        return [*whole, *(f"start {each}" for starts in forms for each in starts)]
    return [*whole, *id_marks(episode.scope, episode.id)[:1]]


def forgotten_history(episode: EpisodeRecord, marks: Container[str], *, guess: bool = False) -> Cut | None:
    """Find the forgotten episodes in the history that a later call sent again."""
    if not (history := history_in(episode, guess=guess)):
        return None
    forms = {tuple(pieces_of(text)) for text in forms_of(episode.text)}
    forms |= {tuple(map(key_of, pieces)) for pieces in forms}
    count, gone = len(pieces_of(episode.text)), set[int]()
    for scope in spellings(episode.scope):
        for pieces in forms:
            if len(pieces) == count:
                gone.update(_marked(scope, pieces, history, marks))
    return Cut(episode, frozenset(gone)) if gone else None


def _marked(scope: str, pieces: Sequence[str], history: frozenset[int], marks: Container[str]) -> Iterator[int]:
    """Yield the numbers of each run of pieces that is a forgotten text."""
    for start in history:
        digest, end = hashlib.sha256(mark(scope).encode()), start
        while end in history:
            digest.update(f"{pieces[end]}\n".encode(errors="replace"))
            end += 1
            if f"text {digest.hexdigest()[:20]}" in marks:
                yield from range(start, end)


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
        names = spellings(episode.scope) if self._marks else ()
        return any(self._has_as_spelt(replace(episode, scope=name)) for name in names)

    def _has_as_spelt(self, episode: EpisodeRecord) -> bool:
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

    def has_case(self, case: CaseRecord) -> bool:
        if not self._marks:
            return False
        names = spellings(case.scope)
        forms = (masked_case(replace(case, scope=name), level) for name in names for level in LEVELS)
        if any(mark_of_case(each) in self._marks for each in forms):
            return True
        marks = list(map(scope_mark, names))
        if RECALL in case.extra:
            marks += map(recalls_mark, names)
        return bool(case.time and case.time < self.until(marks))

    def left_out_of(self, contents: Contents) -> Contents:
        """Return the contents without what was forgotten, and with a note of how much that was."""
        if not self._marks:
            return contents
        cuts = {(e.scope, e.id): cut for e in contents.episodes if (cut := forgotten_history(e, self._marks))}
        shortened = [cuts[e.scope, e.id].rest if (e.scope, e.id) in cuts else e for e in contents.episodes]
        gone = {(each.scope, each.id) for each in shortened if self.has_episode(each)}
        gone |= {name for name, cut in cuts.items() if not cut.rest.text}
        old_scopes = {scope for scope, _ in gone}

        def stays(case: CaseRecord) -> bool:
            if self.has_case(case) or any((case.scope, span.episode) in gone for span in case.evidence):
                return False
            if case.time or case.evidence or case.scope not in old_scopes:
                return True
            return not (REPORTED in case.extra or has_scope(self._marks, case.scope))

        def kept(given: Iterable[CaseRecord]) -> tuple[CaseRecord, ...]:
            return tuple(filter(None, (case_after(case, cuts) for case in given if stays(case))))

        episodes = tuple(each for each in shortened if (each.scope, each.id) not in gone)
        cases, unanswered = kept(contents.cases), kept(contents.unanswered)
        asked = len(contents.cases) + len(contents.unanswered) - len(cases) - len(unanswered)
        notes = [each for each in contents.warnings if not any(_names(each, scope) for scope in old_scopes)]
        notes += left_out(len(gone), asked)
        if undated := sum(not each.time and has_scope(self._marks, each.scope) for each in episodes):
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
