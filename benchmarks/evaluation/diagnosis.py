"""Where a case's evidence was lost, worked out from words alone."""

from collections.abc import Iterator, Sequence

from benchmarks.causes import Cause
from benchmarks.traces import EvidenceTrace

PHRASE_WORDS = 3
COVERAGE = 0.7

Phrase = tuple[str, ...]


def cause_of(evidence: Sequence[EvidenceTrace], *, error: str, rewrites: bool, rewrites_on_read: bool) -> Cause:
    """Return the first point at which evidence was lost. Missing words prove nothing if a model rewrites them."""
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
