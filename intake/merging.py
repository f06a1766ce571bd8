"""Adds new contents to a dataset's own. What is already there is never lost, and never added twice."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from benchmarks.data.forgotten import is_numbered
from benchmarks.scorers import scorable
from formats.ids import fingerprint
from formats.records import RECALL, TOOL_CALLS, TOOL_TURNS, CaseRecord, Contents, DataError, EpisodeRecord
from formats.tidying import NAME_CHARS, in_time_order
from mstar_runtime.text import counted

Name = tuple[str, str]  # a scope, and an id in it


@dataclass(frozen=True)
class Merged:
    contents: Contents  # its warnings are those of the new contents, and what became of them
    keys: dict[Name, str]  # the id that each of the new contents' episodes has in `contents`
    added: frozenset[Name]  # those of them that were not there before
    cases: int  # how many were added


def merged(old: Contents, new: Contents, earlier: Sequence[CaseRecord] = (), scorer: str = "") -> Merged:
    """Add `new` to `old`. `earlier` are cases that the dataset had, and that people have corrected or excluded."""
    if old.environment != new.environment:
        raise DataError("Games and questions cannot be in one dataset. Load these files under another name.")
    episodes, cases = _Episodes(old.episodes), _Cases(old.cases, earlier)
    episodes.add(new.episodes)
    cases.add([_citing(case, episodes.keys) for case in new.cases])
    scorer = scorer or (old.scorer if old.cases else new.scorer)
    notes = [*new.warnings, *episodes.notes(), *cases.notes()]
    if cases.added and new.scorer not in (scorer, Contents.scorer):
        notes.append(f"Alone, the new cases would be scored by {new.scorer}. The dataset keeps its scorer, {scorer}.")
    contents = replace(
        old,
        episodes=tuple(in_time_order(list(episodes.held.values()))),
        cases=tuple(cases.held.values()),
        scorer=scorer,
        credit=old.credit if new.credit in old.credit else f"{old.credit} {new.credit}".strip(),
        warnings=tuple(notes),
        unanswered=tuple(case for case in new.unanswered if not cases.had(case)),
    )
    return Merged(scorable(contents), episodes.keys, frozenset(episodes.added), cases.added)


def _citing(case: CaseRecord, keys: dict[Name, str]) -> CaseRecord:
    spans = (replace(span, episode=keys.get((case.scope, span.episode), span.episode)) for span in case.evidence)
    return replace(case, evidence=tuple(spans))


def _variants(key: str, content: str) -> Iterator[str]:
    return (f"{key[: NAME_CHARS - 9]}~{fingerprint(content, str(number))[:8]}" for number in count())


class _Episodes:
    def __init__(self, old: Sequence[EpisodeRecord]) -> None:
        self.held = {(each.scope, each.id): each for each in old}
        self.keys: dict[Name, str] = {}
        self.added: set[Name] = set()
        self._numbers = Counter[str]()
        self._grown = self._given_outcome = 0
        self._renamed: list[str] = []

    def add(self, new: Sequence[EpisodeRecord]) -> None:
        rest = [each for each in new if not self._known_by_id(each)]
        claimed = {(scope, key) for (scope, _), key in self.keys.items()}
        same_text = defaultdict[object, list[str]](list)
        for name, each in reversed(self.held.items()):
            if name not in claimed:
                same_text[each.scope, each.text, each.time].append(each.id)
        fresh = [each for each in rest if not self._known_by_text(each, same_text[each.scope, each.text, each.time])]
        wanted = {(each.scope, each.id) for each in fresh}
        for each in fresh:
            key = self._free_key(each, wanted) if (each.scope, each.id) in self.held else each.id
            self.held[each.scope, key] = replace(each, id=key)
            self.keys[each.scope, each.id] = key
            self.added.add((each.scope, each.id))
        for each in new:  # a thumb may come after its trace was first exported
            name = (each.scope, self.keys[each.scope, each.id])
            old = self.held[name]
            if each.outcome and not old.outcome:
                self.held[name] = replace(old, outcome=each.outcome)
                self._given_outcome += 1
            if each.metadata and not old.metadata:
                self.held[name] = replace(self.held[name], metadata=each.metadata)
            if each.utc_offset and old.utc_offset is None and old.time == each.time:  # releases often left it out
                self.held[name] = replace(self.held[name], utc_offset=each.utc_offset)

    def notes(self) -> Iterator[str]:
        if self._grown:
            yield f"{counted(self._grown, 'episode has', 'episodes have')} grown, and the longer text is now kept."
        if self._given_outcome:
            yield f"{counted(self._given_outcome, 'known episode has', 'known episodes have')} gained an outcome."
        if self._renamed:
            yield (
                f"{counted(len(self._renamed), 'episode has', 'episodes have')} the id of another with different "
                f"text. Both are kept. The first: {self._renamed[0]}."
            )

    def _known_by_id(self, new: EpisodeRecord) -> bool:
        """Match an episode by its id, and keep the longer text, since a conversation may go on between exports."""
        name = (new.scope, new.id)
        if (old := self.held.get(name)) is None:
            return False
        if is_numbered(new.id):
            known = (old.text, old.time) == (new.text, new.time)
        elif known := new.text.startswith(old.text + "\n"):
            self.held[name] = replace(new, time=new.time or old.time, metadata=new.metadata or old.metadata)
            self._grown += 1
        else:
            known = f"{old.text}\n".startswith(new.text + "\n")
        if known:
            self.keys[name] = new.id
        return known

    def _known_by_text(self, new: EpisodeRecord, same_text: list[str]) -> bool:
        """Match an episode to one with the same text and time. Two with ids of their own stay two episodes."""
        given = (new.id, new.id.rpartition("~")[0])  # a reader lengthens an id that several records share
        unnamed = is_numbered(new.id) or any((new.scope, key) in self.held for key in given)
        if not (same_text and (unnamed or is_numbered(same_text[-1]))):
            return False
        self.keys[new.scope, new.id] = same_text.pop()
        return True

    def _free_key(self, new: EpisodeRecord, wanted: set[Name]) -> str:
        numbered = is_numbered(new.id)
        options = self._next_numbers(new.scope) if numbered else _variants(new.id, new.text)
        key = next(key for key in options if (new.scope, key) not in self.held and (new.scope, key) not in wanted)
        if not numbered:
            self._renamed.append(f"{new.id} of {new.scope}, which is now {key}")
        return key

    def _next_numbers(self, scope: str) -> Iterator[str]:
        while True:
            self._numbers[scope] += 1
            yield f"#{self._numbers[scope]}"


class _Cases:
    def __init__(self, old: Sequence[CaseRecord], earlier: Sequence[CaseRecord]) -> None:
        self.held = {(case.scope, case.id): case for case in old}
        self.added = 0
        self._asked = defaultdict[str, list[CaseRecord]](list)
        for case in (*old, *earlier):
            self._asked[_question_key(case)].append(case)
        self._taken = {(case.scope, case.id) for case in (*old, *earlier)}  # an id carries its split with it
        self._disputed: list[CaseRecord] = []

    def had(self, case: CaseRecord) -> bool:
        return bool(self._asked.get(_question_key(case)))

    def add(self, new: Sequence[CaseRecord]) -> None:
        for case in new:
            if not self.had(case):
                self._add(case)
            elif not any(_expects(each) == _expects(case) for each in self._asked[_question_key(case)]):
                self._dispute(case)

    def notes(self) -> Iterator[str]:
        if self._disputed:
            first = self._disputed[0]
            yield (
                f"{counted(len(self._disputed), 'case was', 'cases were')} left out, since the dataset has had the "
                f"same question with another answer. The first: {first.id} of {first.scope}. Correct it on the "
                "dataset's page if the new answer is right."
            )

    def _add(self, case: CaseRecord) -> None:
        key = case.id
        if (case.scope, key) in self._taken:
            key = next(each for each in _variants(key, case.question) if (case.scope, each) not in self._taken)
        self._taken.add((case.scope, key))
        self.held[case.scope, key] = replace(case, id=key)
        self.added += 1

    def _dispute(self, case: CaseRecord) -> None:
        """Note a conflicting answer. Repeated feedback replaces the first, unless a person has corrected that."""
        old = self.held.get((case.scope, case.id))
        if old and RECALL in case.extra and (old.origin, _question_key(old)) == (case.origin, _question_key(case)):
            self.held[case.scope, case.id] = case
        else:
            self._disputed.append(case)


def _question_key(case: CaseRecord) -> str:
    """Return a key for what a case asks. A game is told from another by its id, since many have one task."""
    game = "" if case.answer or case.rubric or case.origin or case.expected_calls else case.id
    said = [message.to_json() for message in case.messages], case.extra.get(TOOL_TURNS)
    return fingerprint(case.scope, str(case.time), game, json.dumps(said, sort_keys=True))


def _expects(case: CaseRecord) -> object:
    return set(case.answers), case.rubric, case.extra.get(TOOL_CALLS)
