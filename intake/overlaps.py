"""Rewords a dataset's episodes and those appended to it as one load of all their records would have worded them.

An export that begins in the middle of a session holds the turns before it, and one of Slack may hold part of a thread.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from decimal import Decimal
from itertools import groupby, takewhile

from benchmarks.data.forgotten import is_numbered
from formats.logs.history import key_of
from formats.logs.trails import HISTORY, OWN, THREAD, Trail, pieces_of
from formats.records import CaseRecord, Contents, EpisodeRecord, Span

_Texts = dict[tuple[str, str], str]  # by scope and id
_ANY = ""  # the session of an episode that has no trail


@dataclass(frozen=True)
class _Piece:
    text: str
    key: str
    mark: str


@dataclass
class _Episode:
    record: EpisodeRecord
    pieces: list[_Piece]
    session: str = _ANY
    depth: int = 0

    @property
    def keys(self) -> list[str]:
        return [piece.key for piece in self.pieces]

    def ends_with(self, other: "_Episode") -> bool:
        return self.keys[-len(other.pieces) :] == other.keys

    def reworded(self) -> EpisodeRecord:
        trail = Trail(self.session, self.depth, tuple(piece.mark for piece in self.pieces))
        text = "\n".join(piece.text for piece in self.pieces)
        return replace(self.record, text=text, trail=str(trail) if self.session else "")


def reconciled(old: Contents, new: Contents) -> tuple[Contents, Contents]:
    """Return both with each turn in one episode, and with one text for a record that both have. Mask them first."""
    scopes = {each.scope for each in new.episodes if each.trail} & {each.scope for each in old.episodes}
    same_kind = bool(set(old.format.split(", ")) & set(new.format.split(", ")))
    sessions = {_ANY, *map(_session, new.episodes)}
    held = _by_scope((each for each in old.episodes if _session(each) in sessions), scopes, guess=same_kind)
    added = _by_scope(new.episodes, scopes, guess=False)
    for scope in scopes:
        _join_threads(held[scope], added[scope])
        calls = [each for each in added[scope] if each.session not in (_ANY, THREAD)]
        if calls:
            _lend_trails([each for each in held[scope] if each.session == _ANY], calls)
            _drop_repeats([each for each in held[scope] if each.session != THREAD] + calls)
    old_now, new_now = _reworded(old, held), _reworded(new, added)
    if new.cases:
        new_now = replace(new_now, cases=_following(new.cases, _texts(old, new), _texts(old_now, new_now)))
    return old_now, new_now


def with_evidence_moved(old: Contents, merged: Contents) -> Contents:
    """Move the evidence of the cases that the dataset had. Only the merge knows the ids of the added episodes."""
    if not old.cases:
        return merged
    had = {(case.scope, case.id): case for case in _following(old.cases, _texts(old), _texts(merged))}
    cases = ((case, had.get((case.scope, case.id), case)) for case in merged.cases)
    return replace(merged, cases=tuple(replace(case, evidence=moved.evidence) for case, moved in cases))


def _session(record: EpisodeRecord) -> str:
    return Trail.parse(record.trail).session if record.trail else _ANY


def _by_scope(records: Iterable[EpisodeRecord], scopes: set[str], guess: bool) -> dict[str, list[_Episode]]:
    found = defaultdict[str, list[_Episode]](list)
    for record in records:
        if record.scope in scopes:
            found[record.scope].append(_split(record, guess))
    return found


def _split(record: EpisodeRecord, guess: bool) -> _Episode:
    """Split an episode into marked pieces. With no trail, `guess` takes all before its last question for history."""
    texts = pieces_of(record.text)
    keys = list(map(key_of, texts))
    trail = Trail.parse(record.trail) if record.trail else None
    if not trail or len(trail.marks) != len(texts):
        asked = max((number for number, key in enumerate(keys) if guess and key.startswith("user:")), default=0)
        trail = Trail(_ANY, asked, (*[HISTORY] * asked, *[OWN] * (len(texts) - asked - 1), OWN.upper()))
    return _Episode(record, list(map(_Piece, texts, keys, trail.marks)), trail.session, trail.depth)


def _join_threads(held: Sequence[_Episode], added: Sequence[_Episode]) -> None:
    """Give both copies of a thread the messages of either."""
    by_id = {each.record.id: each for each in held}
    for new in added:
        old = by_id.get(new.record.id)
        if not old or new.session != THREAD or old.session not in (THREAD, _ANY):
            continue
        first, second = sorted((old, new), key=lambda each: each.record.time or datetime.max)
        if old.session == THREAD:
            known = {(piece.mark, piece.key) for piece in old.pieces}
            pieces = old.pieces + [piece for piece in new.pieces if (piece.mark, piece.key) not in known]
            pieces.sort(key=lambda piece: Decimal(piece.mark))
        elif set(old.keys) <= set(new.keys):
            pieces, old.session = new.pieces, THREAD
        else:
            said = set(first.keys)
            pieces, new.session = first.pieces + [piece for piece in second.pieces if piece.key not in said], _ANY
        for each in (old, new):
            each.pieces, each.record = pieces, replace(each.record, time=first.record.time)


def _lend_trails(bare: Sequence[_Episode], added: Sequence[_Episode]) -> None:
    """Give an episode that was stored with no trail that of its record, if the record has come again."""
    endings = defaultdict[object, list[_Episode]](list)
    for new in added:
        endings[new.record.time, new.pieces[-1].key].append(new)
    by_id = {new.record.id: new for new in added}
    for old in bare:
        alike = endings[old.record.time, old.pieces[-1].key]
        if same := next((new for new in alike if old.ends_with(new) or new.ends_with(old)), None):
            marks = ([HISTORY] * len(old.pieces) + [piece.mark for piece in same.pieces])[-len(old.pieces) :]
            old.pieces = [replace(piece, mark=mark) for piece, mark in zip(old.pieces, marks, strict=True)]
        elif (same := by_id.get(old.record.id)) and _is_reworded(old, same):
            same.pieces = old.pieces
        else:
            continue
        old.session, old.depth = same.session, same.depth


def _is_reworded(old: _Episode, new: _Episode) -> bool:
    """Tell whether an earlier reader worded this record otherwise. An id and a day may be a whole session's."""
    began = new.record.local_time
    if not (began and began.time() != time.min and old.record.time == new.record.time and _share_an_id(old, new)):
        return False
    has_grown = new.keys[: len(old.keys)] == old.keys
    return not has_grown and not set(old.keys).isdisjoint(new.keys)


def _share_an_id(one: _Episode, other: _Episode) -> bool:
    return one.record.id == other.record.id and not is_numbered(one.record.id)


def _drop_repeats(episodes: Sequence[_Episode]) -> None:
    """Go through a scope's calls in order, and take from each the history that an earlier one holds."""
    records = defaultdict[object, list[_Episode]](list)
    for each in sorted(episodes, key=lambda each: (each.record.time or datetime.min, each.depth)):
        asked = next((piece.key for piece in each.pieces if piece.mark.lower() == OWN), "")
        records[each.session, each.record.time, each.depth, asked].append(each)
    earlier = _Earlier()
    for copies in records.values():
        for each in copies:
            each.pieces = list(earlier.new_in(each)) or each.pieces
        shortest = min(copies, key=lambda each: len(each.pieces))
        for each in copies:
            if each.session and (each.record.time or _share_an_id(each, shortest)) and each.ends_with(shortest):
                each.pieces = each.pieces[-len(shortest.pieces) :]
            earlier.add(each)


class _Earlier:
    """The sessions in which each piece was said, and in which it ended a call."""

    def __init__(self) -> None:
        self._said, self._ended = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)

    def add(self, episode: _Episode) -> None:
        for piece in episode.pieces:
            self._said[piece.key].add(episode.session)
            if piece.mark.isupper():
                self._ended[piece.key].add(episode.session)

    def new_in(self, episode: _Episode) -> Iterator[_Piece]:
        for is_history, run in groupby(episode.pieces, lambda piece: piece.mark.lower() == HISTORY):
            pieces = list(run)
            yield from pieces[self._known(pieces, episode.session) if is_history else 0 :]

    def _known(self, pieces: Iterable[_Piece], session: str) -> int:
        """Count the pieces that lead up to where an earlier call ended."""

        def counts(sessions: set[str]) -> bool:
            return session in sessions or _ANY in sessions if session else bool(sessions)

        def ends(piece: _Piece) -> bool:
            """Two episodes with no trail were compared when they were loaded, so neither shortens the other."""
            sessions = self._ended[piece.key]
            return counts(sessions) if session else bool(sessions - {_ANY})

        said = enumerate(takewhile(lambda piece: counts(self._said[piece.key]), pieces), 1)
        return max((count for count, piece in said if ends(piece)), default=0)


def _reworded(contents: Contents, scopes: dict[str, list[_Episode]]) -> Contents:
    found = {(scope, each.record.id): each.reworded() for scope, episodes in scopes.items() for each in episodes}
    return replace(contents, episodes=tuple(found.get((each.scope, each.id), each) for each in contents.episodes))


def _texts(*sides: Contents) -> _Texts:
    return {(each.scope, each.id): each.text for contents in sides for each in contents.episodes}


def _following(cases: Sequence[CaseRecord], before: _Texts, now: _Texts) -> tuple[CaseRecord, ...]:
    """Move the cases' evidence to where its words are `now`, which may be in another episode."""

    def moved(scope: str, span: Span) -> Iterator[Span]:
        home = now.get((scope, span.episode), "")
        quote = before.get((scope, span.episode), "")[span.start : span.end]
        if home[span.start : span.end] == quote:
            yield span
            return
        texts = [(key, text) for (name, key), text in now.items() if name == scope]
        for part in [quote] if quote in home else pieces_of(quote):
            holders = (each for each in ((span.episode, home), *texts) if part in each[1])
            key, text = next(holders, (span.episode, ""))
            yield Span(key, text.index(part), text.index(part) + len(part)) if text else Span(key, 0, len(home))

    return tuple(
        replace(case, evidence=tuple(each for span in case.evidence for each in moved(case.scope, span)))
        for case in cases
    )
