"""Turns what a stream did into a result for each case, with the fate of its evidence."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from benchmarks.causes import PASS_MARK, Cause
from benchmarks.evaluation import diagnosis, faults
from benchmarks.evaluation.corrections import mentions, with_evidence
from benchmarks.evaluation.evidence import Evidence, EvidenceFinder
from benchmarks.evaluation.stream import Answered
from benchmarks.evaluation.word_index import Wording, words_of
from benchmarks.traces import EvidenceTrace, Trace
from formats.records import CaseRecord
from mstar_runtime.chat import Reply
from mstar_runtime.contract import Episode, Outcome, Refusal, Store
from mstar_runtime.memory import Written
from mstar_runtime.text import shorten

EXCERPT_CHARS = 4_000


@dataclass(frozen=True)
class Result:
    case: CaseRecord
    score: float | None
    cause: Cause | None
    answer: str
    trace: Trace


class Tracer:
    def __init__(
        self,
        episodes: Sequence[Episode],
        written: Sequence[Written],
        consolidations: Sequence[Outcome],
        stores: Sequence[Store] | None,
        replies: Mapping[str, Reply],
    ) -> None:
        """Take what one scope's stream did. `stores` is None where the memory could not be copied."""
        self._copied_whole = stores is not None and all(store.total <= len(store.rows) for store in stores)
        stores = stores or ()
        self._episodes = episodes
        self._written = {each.episode.id: each for each in written}
        self._stores, self._replies = stores, replies
        upkeep = [*(each.outcome for each in written), *consolidations]
        self._rewrites = any(outcome.calls for outcome in upkeep) and any(store.total for store in stores)
        self._broken = next((f"In `consolidate`: {each.error}" for each in consolidations if each.error), "")
        if written and all(each.outcome.error for each in written):
            self._broken = f"In `write`: {written[0].outcome.error}"
        unread = [line for outcome in upkeep for line in outcome.logs if line.startswith("unreadable")]
        self._notes = []
        if unread:
            self._notes.append(
                f"While writing, the program could not use {len(unread)} replies. The first: {unread[0]}"
            )
        self._lost_episodes = faults.LostEpisodes([self._refused_if_cut(each) for each in written], consolidations)

    def results(self, answers: Sequence[Answered]) -> list[Result]:
        return [self._result(replace(each, case=with_evidence(each.case, self._episodes))) for each in answers]

    def _cut_among(self, calls: Sequence[str]) -> str:
        """Return the warning of the first call whose prompt the server cut, or nothing."""
        replies = (self._replies[key] for key in calls if key in self._replies)
        return next((" ".join(reply.warnings) for reply in replies if reply.prompt_cut), "")

    def _refused_if_cut(self, written: Written) -> Written:
        if not (warning := self._cut_among(written.outcome.calls)):
            return written
        refusals = (*written.outcome.refusals, Refusal(faults.Loss.TOO_LONG, warning))
        return replace(written, outcome=replace(written.outcome, refusals=refusals))

    @cached_property
    def _finder(self) -> EvidenceFinder:
        return EvidenceFinder(self._episodes)

    @cached_property
    def _held(self) -> Wording:
        columns = (column for store in self._stores for column in zip(*store.rows, strict=False))
        return Wording([sys.intern(word) for column in columns for cell in column for word in words_of(cell)])

    def _result(self, answered: Answered) -> Result:
        recall, tried = answered.recall, answered.attempt
        evidence = self._evidence_of(answered) if answered.case.evidence else ()
        missed = {each.episode for each in evidence if not each.retrieved}
        lost = self._lost_episodes.loss_of(answered.case, recall, lambda episode: episode not in missed) or tried.lost
        evidence = evidence or self._best_mention(answered)
        calls = (*recall.outcome.calls, *tried.calls, *(tried.score.calls if tried.score and not lost else ()))
        if not lost and (warning := self._cut_among(calls)):
            lost = faults.Lost(faults.Loss.TOO_LONG, warning)
        score = None if lost else tried.score
        cut = recall.outcome.text[len(recall.context) :]
        warnings = (each for key in calls if key in self._replies for each in self._replies[key].warnings)
        trace = Trace(
            query=recall.query,
            context=recall.context,
            cut_text=cut[:EXCERPT_CHARS],
            cut_chars=len(cut),
            evidence=evidence,
            moves=tried.moves,
            reason=lost.reason if lost else score.reason if score else "",
            loss=lost.kind if lost else "",
            grades=score.grades if score else (),
            error=tried.error or self._broken,
            logs=recall.outcome.logs,
            calls=calls,
            warnings=(*self._notes, *dict.fromkeys(warnings)),
        )
        if score is None or score.value >= PASS_MARK:
            return Result(answered.case, score.value if score else None, None, tried.answer, trace)
        rewrote = self._rewrote(recall.outcome)
        cause = diagnosis.cause_of(evidence, error=trace.error, rewrites=self._rewrites, rewrites_on_read=rewrote)
        return Result(answered.case, score.value, cause, tried.answer, trace)

    def _rewrote(self, read: Outcome) -> bool:
        """Tell whether `read` returned a model's words."""
        texts = (self._replies[key].text.strip()[:60] for key in read.calls if key in self._replies)
        return any(text in read.text for text in texts if not text.startswith("{"))

    def _evidence_of(self, answered: Answered) -> tuple[EvidenceTrace, ...]:
        recall = answered.recall
        context = Wording.of(recall.context)
        returned = context if recall.outcome.text == recall.context else Wording.of(recall.outcome.text)
        return tuple(self._follow(each, context, returned) for each in self._finder.evidence_of(answered.case))

    def _best_mention(self, answered: Answered) -> tuple[EvidenceTrace, ...]:
        """Where a case names no evidence, any sentence with its answer would do. Return the one that got furthest."""
        case = replace(answered.case, evidence=tuple(mentions(answered.case, self._episodes)))
        traces = self._evidence_of(replace(answered, case=case)) if case.evidence else ()
        return tuple(sorted(traces, key=lambda each: (not each.retrieved, each.cut, not each.stored))[:1])

    def _stored(self, evidence: Evidence) -> bool | None:
        """Tell whether the memory holds the evidence. Return None if a partial copy lacks it, as the rest may not."""
        if self._finder.shows(self._held, evidence):
            return True
        return False if self._copied_whole else None

    def _follow(self, evidence: Evidence, context: Wording, returned: Wording) -> EvidenceTrace:
        episode = evidence.episode
        shown = self._finder.shows(context, evidence)
        retrieved = shown or (returned is not context and self._finder.shows(returned, evidence))
        written = self._written.get(episode.id, Written(episode, None, Outcome()))
        return EvidenceTrace(
            episode=episode.id,
            text=shorten(evidence.text, EXCERPT_CHARS),
            time=episode.time.isoformat() if episode.time else None,
            stored=retrieved or self._stored(evidence),
            retrieved=retrieved,
            cut=retrieved and not shown,
            item=written.item,
            error=written.outcome.error,
            calls=written.outcome.calls,
        )
