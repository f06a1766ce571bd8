"""Whether a text shows a case's evidence, judged by what tells that evidence apart within its scope.

    finder = EvidenceFinder(episodes)
    shown = [finder.shows(context, each) for each in finder.evidence_of(case)]

Two things keep one templated record from passing for another. The words that count are those that the scope seldom
repeats, and the expected answer. And a passage counts only if no other place in the scope matches more of it.
"""

import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate
from statistics import median

from benchmarks.evaluation.diagnosis import COVERAGE, PHRASE_WORDS, word_runs
from benchmarks.evaluation.word_index import RunIndex, Wording, words_of
from formats.records import CaseRecord, Span
from mstar_runtime.contract import Episode

MAX_EVIDENCE = 30
ENOUGH_WORDS = 25  # telling words of a long piece of evidence, which no memory would return whole
TELLING = 0.75  # a telling word recurs at most this often, as a share of how often the evidence's usual word does
MOST_TRIES = 50  # places in a text at which one common phrase is followed up
REACH = 1_000  # words on each side of the evidence over which a match is followed
_BREAK = "\n"  # between episodes; no text has it as a word


@dataclass(frozen=True)
class Evidence:
    """One piece of a case's evidence. Its ranges and sets are places among the scope's words."""

    episode: Episode
    text: str
    whole: range
    lines: tuple[range, ...]  # that it touches
    rarest: frozenset[int]
    telling: frozenset[int]
    answers: tuple[range, ...]

    def within(self, found: Set[int]) -> bool:
        answered = not self.answers or any(all(place in found for place in each) for each in self.answers)
        return answered and _enough(self.rarest, found) and _enough(self.telling, found)


class EvidenceFinder:
    """An index of one scope's episodes. Build it once: its time and memory grow with the scope."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._episodes = {episode.id: episode for episode in episodes}
        self._lines: dict[str, tuple[list[int], list[int]]] = {}  # where they start, in characters and in words
        words: list[str] = []
        for text in dict.fromkeys(episode.text for episode in episodes):
            lines, starts = text.split("\n"), [len(words)]
            for line in lines:
                words += map(sys.intern, words_of(line))
                starts.append(len(words))
            self._lines[text] = [0, *accumulate(len(line) + 1 for line in lines)], starts
            words.append(_BREAK)
        self._scope = Wording(words)

    def evidence_of(self, case: CaseRecord) -> list[Evidence]:
        answers = [words for words in map(words_of, case.answers) if words]
        return [self._evidence(s, answers) for s in case.evidence[:MAX_EVIDENCE] if s.episode in self._episodes]

    def shows(self, text: str | Wording, evidence: Evidence) -> bool:
        """Tell whether the text shows the evidence. Pass a Wording to ask about one long text many times."""
        wording = Wording.of(text) if isinstance(text, str) else text
        found: set[int] = set()
        for match in _Matcher(self._scope, wording, evidence).matches():
            found.update(match)
            if evidence.within(found):
                return True
        return False

    def each_shows(self, texts: Sequence[Wording], evidence: Evidence) -> list[bool]:
        """Tell which of many texts show the evidence. Only those with enough of its telling words are lined up."""
        telling = [self._scope.words[place] for place in evidence.telling]
        enough = min(COVERAGE * len(telling), ENOUGH_WORDS)
        return [
            sum(map(text.vocabulary.__contains__, telling)) >= enough and self.shows(text, evidence) for text in texts
        ]

    def _evidence(self, span: Span, answers: Sequence[list[str]]) -> Evidence:
        episode, words = self._episodes[span.episode], self._scope.words
        parts = self._focus(self._parts(episode.text, span), answers)
        places = [place for part in parts for place in part.places]
        whole = range(parts[0].places.start, parts[-1].places.stop)
        counts = dict(zip(whole, self._repeats(whole), strict=True))
        fewest = min((counts[place] for place in places), default=1)
        most = max(fewest, TELLING * median([counts[place] for place in places] or [1]))
        return Evidence(
            episode,
            "\n".join(part.text for part in parts),
            whole,
            tuple(part.line for part in parts),
            rarest=frozenset(place for place in places if counts[place] == fewest),
            telling=frozenset(place for place in places if counts[place] <= most),
            answers=tuple(found for part in parts for found in _occurrences(answers, words, part.places)),
        )

    def _parts(self, text: str, span: Span) -> list["_Part"]:
        chars, starts = self._lines[text]
        first, last = (
            bisect_right(chars, min(at, len(text))) - 1 for at in (span.start, max(span.start, span.end - 1))
        )
        parts = []
        for line in range(first, last + 1):
            start, end = max(span.start, chars[line]), min(span.end, chars[line + 1] - 1)
            before, through = (starts[line] + len(words_of(text[chars[line] : at])) for at in (start, end))
            parts.append(_Part(text[start:end], range(before, through), range(starts[line], starts[line + 1])))
        return parts

    def _focus(self, parts: list["_Part"], answers: Sequence[list[str]]) -> list["_Part"]:
        """Keep only the lines that hold the answer, unless other records have them too, as with "Town: York"."""
        words = self._scope.words
        holding = [part for part in parts if any(_occurrences(answers, words, part.places))]
        for part in holding:
            copies = self._scope.find(words[part.places.start : part.places.stop])
            if all(parts[0].places.start <= start < parts[-1].places.stop for start in copies):
                return holding
        return parts

    def _repeats(self, places: range) -> list[float]:
        """Return, for each word, how many times more often the scope has its commonest phrase than these places do."""
        around = self._scope.between(places.start - PHRASE_WORDS + 1, places.stop + PHRASE_WORDS - 1)
        phrases = list(word_runs(around, PHRASE_WORDS))
        own = Counter(phrases)
        counts = [
            1 if _BREAK in phrase else max(1, len(entries) / own[phrase])
            for phrase, entries in zip(phrases, self._scope.phrases.places(around), strict=True)
        ]
        return [max(counts[start : start + PHRASE_WORDS]) for start in range(len(places))]


@dataclass(frozen=True)
class _Part:
    """As much of one line as is evidence."""

    text: str
    places: range
    line: range


class _Matcher:
    """Lines a text up with one piece of evidence. A shift is a word's place in the text less its place in the scope."""

    def __init__(self, scope: Wording, text: Wording, evidence: Evidence) -> None:
        self._scope, self._text, self._evidence = scope, text, evidence
        self._reach = range(evidence.whole.start - REACH, evidence.whole.stop + REACH)

    def matches(self) -> Iterator[range]:
        """Yield the places of each passage of the text that comes from the evidence."""
        followed: dict[int, range] = {}
        for place, shift in self._seeds():
            if place not in followed.get(shift, ()):
                run = followed[shift] = self._extended(place, shift)
                if not self._belongs_elsewhere(run, shift):
                    yield self._with_split_words(run, shift)

    def _seeds(self) -> Iterator[tuple[int, int]]:
        """Yield (place, shift) pairs to try: whole copies, then phrases, then the words left at a chunk's edge."""
        evidence, whole = self._evidence, self._evidence.whole
        copies = self._text.find(self._scope.words[whole.start : whole.stop])
        yield from ((whole.start, start - whole.start) for start in copies)
        needed = evidence.telling.union(*evidence.answers)
        near = {place + step for place in needed for step in range(-PHRASE_WORDS, 2)}
        yield from self._shared(self._text.phrases, near)
        firsts = {line.start for line in evidence.lines if needed & {line.start, line.start + 1}}
        lasts = {line.stop - 1 for line in evidence.lines if needed & {line.stop - 1, line.stop - 2}}
        yield from self._shared(self._text.singles, firsts | lasts)

    def _shared(self, index: RunIndex, wanted: Set[int]) -> Iterator[tuple[int, int]]:
        start, stop = self._evidence.whole.start - PHRASE_WORDS, self._evidence.whole.stop + PHRASE_WORDS
        for place, entries in enumerate(index.places(self._scope.between(start, stop)), start):
            if place in wanted:
                yield from ((place, index.start(entry) - place) for entry in entries[:MOST_TRIES])

    def _extended(self, place: int, shift: int) -> range:
        start, stop = place, place + 1
        while start - 1 in self._reach and self._agree(start - 1, shift):
            start -= 1
        while stop in self._reach and self._agree(stop, shift):
            stop += 1
        return range(start, stop)

    def _agree(self, place: int, shift: int) -> bool:
        return self._scope.at(place) == self._text.at(place + shift) != ""

    def _belongs_elsewhere(self, run: range, shift: int) -> bool:
        """Tell whether the text parts from the evidence only to go on as another place in the scope does."""
        lines, words = self._evidence.lines, self._scope.words
        before, after = run.start - 1, run.stop
        rivals = (
            (before, [self._text.at(before + shift), *words[run.start : min(run.stop, lines[-1].stop)]]),
            (after, [*words[max(run.start, lines[0].start) : run.stop], self._text.at(after + shift)]),
        )
        return any(not self._agree(edge, shift) and self._scope.holds(rival) for edge, rival in rivals)

    def _with_split_words(self, run: range, shift: int) -> range:
        """Extend a run over a word that a chunk's edge cut in two, if the text has the other half too."""
        first, tail = self._scope.at(run.start - 1), self._text.at(run.start - 1 + shift)
        last, head = self._scope.at(run.stop), self._text.at(run.stop + shift)
        before = first != first.removesuffix(tail) and self._text.holds([first.removesuffix(tail)])
        after = last != last.removeprefix(head) and self._text.holds([last.removeprefix(head)])
        return range(run.start - before, run.stop + after)


def _occurrences(answers: Sequence[list[str]], words: list[str], among: range) -> Iterator[range]:
    for answer in answers:
        for start in range(among.start, among.stop - len(answer) + 1):
            if words[start] == answer[0] and words[start : start + len(answer)] == answer:
                yield range(start, start + len(answer))


def _enough(wanted: frozenset[int], found: Set[int]) -> bool:
    return bool(wanted) and len(wanted & found) >= min(COVERAGE * len(wanted), ENOUGH_WORDS)
