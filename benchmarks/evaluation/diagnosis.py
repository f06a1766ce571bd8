"""Where a case's evidence was lost, worked out from words alone.

`evidence` finds the evidence. The phrase functions here know nothing of a scope, and stay for plugins.
"""

from collections.abc import Iterable, Iterator, Sequence, Set

from benchmarks.causes import Cause
from benchmarks.scorers.matching import split_words
from benchmarks.traces import EvidenceTrace

PHRASE_WORDS = 3
COVERAGE = 0.7
ENOUGH_PHRASES = 40  # of a long piece of evidence, which no memory would return whole

Phrase = tuple[str, ...]


def focus(evidence: str, answer: str) -> str:
    """Where a whole episode is the evidence, the lines that hold the expected answer are what matters."""
    wanted = f" {' '.join(split_words(answer))} "
    lines = [line for line in evidence.split("\n") if wanted in f" {' '.join(split_words(line))} "]
    return "\n".join(lines) if answer and lines else evidence


def phrases(text: str) -> set[Phrase]:
    words = split_words(text)
    return set(word_runs(words, min(PHRASE_WORDS, len(words)))) if words else set()


def phrases_among(texts: Iterable[str], wanted: Set[Phrase]) -> set[Phrase]:
    lengths = {len(phrase) for phrase in wanted}
    runs = (run for words in map(split_words, texts) for length in lengths for run in word_runs(words, length))
    return {run for run in runs if run in wanted} if wanted else set()


def covered(evidence: Set[Phrase], found: Set[Phrase]) -> bool:
    return bool(evidence) and len(evidence & found) >= min(COVERAGE * len(evidence), ENOUGH_PHRASES)


def cause_of(evidence: Sequence[EvidenceTrace], *, error: str, rewrites: bool, rewrites_on_read: bool) -> Cause:
    """The earliest loss counts. Words that a model may have rewritten prove nothing by their absence."""
    missing = [each for each in evidence if not each.retrieved]
    if error or any(each.error for each in missing):
        return Cause.PROGRAM_ERROR
    if not evidence:
        return Cause.UNKNOWN
    if any(each.stored is False for each in missing):
        return Cause.UNKNOWN if rewrites else Cause.NOT_STORED
    if any(each.stored is None for each in missing):
        return Cause.UNKNOWN
    if missing:
        return Cause.UNKNOWN if rewrites_on_read else Cause.NOT_RETRIEVED
    return Cause.CUT if any(each.cut for each in evidence) else Cause.WRONG_ANSWER


def word_runs(words: list[str], length: int) -> Iterator[Phrase]:
    return zip(*(words[offset:] for offset in range(length)), strict=False)
