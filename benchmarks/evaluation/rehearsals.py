"""A program's writes and reads, with no answer and no judge: how much of each case's evidence does it show?

That is a proxy. It may choose what to try, and never what to believe.
"""

import hashlib
import json
import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean

from benchmarks.evaluation import faults
from benchmarks.evaluation.benches import for_each_scope, open_scope
from benchmarks.evaluation.corrections import VERDICT_WORDS, is_feedback, with_evidence
from benchmarks.evaluation.evidence import EvidenceFinder
from benchmarks.evaluation.fitting import Example
from benchmarks.evaluation.word_index import Wording
from benchmarks.models import Bench, Rehearsal, Scope
from benchmarks.scorers.declining import is_unanswerable
from benchmarks.scorers.matching import tokens
from formats.longmemeval import ABSTAINS
from formats.records import CaseRecord
from mstar_runtime import analysis
from mstar_runtime.contract import Episode
from mstar_runtime.errors import ProgramError
from providers.billing.ledger import Charge

GAMES = "The cases are games, so there is no evidence to look for."
PRACTICE = "The memory is written from the agent's own attempts, which a rehearsal does not make."
NO_EVIDENCE = "The cases name no evidence, and their answers are not in the episodes, so a rehearsal can tell nothing."
LAST_PLACE = 50  # evidence that a ranking puts later counts as not found
REPORT_SECONDS = 1


@dataclass(frozen=True)
class Rehearsed:
    shares: Mapping[int, float] = field(default_factory=dict)  # of its evidence, for each case that has some to find
    chars: float = 0.0  # of a context, on average
    status: str = "rehearsed"  # or invalid, not_measured or not_applicable
    error: str = ""
    crashes: tuple[str, ...] = ()  # the error of each read that raised one
    rank: float | None = None  # the mean of 1 / the place of a case's first evidence
    ranked: bool = False  # the places are those of `toolkit.rank`, and not the lines of the context

    @property
    def shown(self) -> float | None:
        return fmean(self.shares.values()) if self.shares else None

    @property
    def rank_in_words(self) -> str:
        return f"{self.rank or 0:.2f} {'in its ranking' if self.ranked else 'among its lines'}"

    @property
    def crashes_in_words(self) -> str:
        """Return a sentence to append about failed reads, or ""."""
        if not self.crashes:
            return ""
        return f" Its `read` failed on {len(self.crashes):,} of them, first with {self.crashes[0][:300]}"

    def gaps(self, other: "Rehearsed") -> dict[int, float]:
        """Return how much more of each case's evidence this rehearsal shows than the other."""
        return {case: share - other.shares[case] for case, share in self.shares.items() if case in other.shares}

    def gained(self, other: "Rehearsed") -> list[int]:
        return [case for case, gap in self.gaps(other).items() if gap > 0]


def is_free(source: str, bench: Bench) -> bool:
    """Tell whether a rehearsal makes no paid request, whichever replies are stored."""
    hosted_vectors = bench.embedder and not bench.embedder.builtin and analysis.uses_vectors(source)
    queries = analysis.writes_queries(source) and not bench.agent.builtin
    lookups = bench.source_ids and analysis.sources_asked(source)
    return not (hosted_vectors or queries or lookups or analysis.uses_item(source) or "llm_completion" in source)


def rehearse(
    source: str, bench: Bench, cases: Sequence[int], charge: Charge, *, examples: list[Example] | None = None
) -> Rehearsed:
    """Measure how much evidence the program shows. Whole results are kept, so a parent is rehearsed only once.

    If `examples` is given, the program always runs, and its calls of `toolkit.rank` are labelled and added to the list.
    """
    if bench.dataset.environment or bench.attempts:
        return Rehearsed(status="not_applicable", error=GAMES if bench.dataset.environment else PRACTICE)
    digest = hashlib.sha256(json.dumps([source, bench.digest, sorted(cases)]).encode()).hexdigest()
    if examples is None and (kept := Rehearsal.objects.filter(digest=digest).exclude(rank=None).first()):
        return Rehearsed(dict(kept.shares), kept.chars, rank=kept.rank, ranked=kept.ranked)
    try:
        reads = _read_all(source, bench, cases, charge, examples)
    except ProgramError as error:
        return Rehearsed(status="invalid", error=str(error))
    shares = {read.case: read.share for read in reads if not read.lost}
    if not faults.has_score(len(shares), len(reads)):
        cause = next((read.lost for read in reads if read.lost), "")
        return Rehearsed(status="not_measured" if cause else "not_applicable", error=cause or NO_EVIDENCE)
    crashes = tuple(read.crash for read in reads if read.crash)
    chars = fmean([read.chars for read in reads if not (read.lost or read.crash)] or [0])
    rank = fmean(1 / read.place if read.place else 0 for read in reads if not read.lost)
    ranked = any(read.ranked for read in reads)
    if len(shares) == len(reads) and not crashes:
        found = {"team_id": bench.team_id, "bench": bench, "shares": list(shares.items()), "chars": chars}
        Rehearsal.objects.update_or_create(digest=digest, defaults=found | {"rank": rank, "ranked": ranked})
    return Rehearsed(shares, chars, crashes=crashes, rank=rank, ranked=ranked)


@dataclass(frozen=True)
class _Read:
    case: int
    share: float
    chars: int
    lost: str
    crash: str
    place: int | None  # of its first evidence, counted from 1
    ranked: bool


def _read_all(
    source: str, bench: Bench, cases: Sequence[int], charge: Charge, examples: list[Example] | None
) -> list[_Read]:
    parts = for_each_scope(
        cases, lambda scope, asked: (len(asked), _read(source, bench, scope, asked, charge, examples))
    )
    reads, done, reported = [], 0, time.monotonic()
    charge.report(f"Rehearsing: 0 of {len(cases):,} cases")
    try:
        for count, part in parts:
            reads += part
            done += count
            if time.monotonic() - reported >= REPORT_SECONDS:
                charge.report(f"Rehearsing: {done:,} of {len(cases):,} cases")
                reported = time.monotonic()
    finally:
        charge.report("")
    return sorted(reads, key=lambda read: read.case)


def _read(
    source: str, bench: Bench, scope: Scope, cases: list[CaseRecord], charge: Charge, examples: list[Example] | None
) -> list[_Read]:
    with open_scope(source, bench, scope, charge) as opened:
        gauge, reads = _gauge(tuple(opened.episodes)), []
        cases = [with_evidence(case, opened.episodes) for case in cases]
        traceable = [case for case in cases if gauge.can_tell(case)]
        opened.stream.memory.record_rankings()
        for case, recall in (pair for batch in opened.stream.recalls(traceable) for pair in batch):
            blame = faults.in_read(recall.outcome)
            lost = blame.reason if isinstance(blame, faults.Lost) else ""
            crash = recall.outcome.error.strip().rpartition("\n")[2] if isinstance(blame, faults.Failed) else ""
            share, rankings = gauge.share(case, recall.context), recall.outcome.rankings
            # A program that ranks may then show its choice in time order, where coming early means nothing.
            place = gauge.place(case, rankings[-1].texts) if rankings else gauge.line(case, recall.context, share)
            reads.append(_Read(int(case.id), share, len(recall.context), lost, crash, place, bool(rankings)))
            if examples is not None:
                labelled = (Example.of(int(case.id), r, gauge.shares(case, r.texts)) for r in rankings)
                examples.extend(filter(None, labelled))
    return reads


class _Gauge:
    """Measures a context against a case's evidence, or else against the words of its answer that episodes have."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._finder = EvidenceFinder(episodes)
        self._episodes = episodes
        self._words: set[str] | None = None
        self._wording, self._tokens = lru_cache(10_000)(Wording.of), lru_cache(10_000)(tokens)

    def can_tell(self, case: CaseRecord) -> bool:
        """Tell whether there is anything to look for. A correction's words will not do: most are courtesies."""
        abstains = case.category == ABSTAINS or case.extra.get(ABSTAINS)  # as BEAM and LongMemEval mark it
        return bool(case.evidence or (not (is_feedback(case) or abstains) and self._answers(case)))

    def share(self, case: CaseRecord, context: str) -> float:
        if evidence := self._finder.evidence_of(case):
            return fmean(self._finder.shows(context, each) for each in evidence)
        shown = set(tokens(context))
        return max((len(words & shown) / len(words) for words in self._answers(case)), default=0.0)

    def shares(self, case: CaseRecord, texts: Sequence[str]) -> list[float]:
        """Return the share that each text shows. Of an answer's words, only the texts with the most count."""
        if evidence := self._finder.evidence_of(case):
            wordings = list(map(self._wording, texts))
            shown = zip(*(self._finder.each_shows(wordings, each) for each in evidence), strict=True)
            return [sum(pieces) / len(pieces) for pieces in shown]
        answers = self._answers(case)
        shares = [max((len(a.intersection(self._tokens(text))) / len(a) for a in answers), default=0) for text in texts]
        most = max(shares, default=0)
        return [share if share == most else 0.0 for share in shares]

    def place(self, case: CaseRecord, texts: Sequence[str]) -> int | None:
        """Return the place of the first text that shows evidence."""
        return next((place for place, share in enumerate(self.shares(case, texts[:LAST_PLACE]), 1) if share), None)

    def line(self, case: CaseRecord, context: str, share: float) -> int | None:
        """Return how many lines of a context hold a piece of the evidence, or all that it has of the answer."""
        lines = list(filter(str.strip, context.split("\n")))

        def suffice(count: int) -> bool:
            found = self.share(case, "\n".join(lines[:count]))
            return found > 0 if case.evidence else found >= share

        return bisect_left(range(len(lines)), True, key=suffice) if share else None

    def _answers(self, case: CaseRecord) -> list[set[str]]:
        if self._words is None:
            self._words = {word for episode in self._episodes for word in tokens(episode.text)} - VERDICT_WORDS
        answers = (set(tokens(answer)) for answer in case.answers if not is_unanswerable(case))
        return [words & self._words for words in answers if 2 * len(words & self._words) > len(words)]


_gauge = lru_cache(maxsize=8)(_Gauge)
