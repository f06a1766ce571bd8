"""Turns what a stream did into a result for each case, with the fate of its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks import diagnosis, faults
from benchmarks.causes import PASS_MARK, Cause
from benchmarks.records import CaseRecord
from benchmarks.stream import Answered
from benchmarks.traces import EvidenceTrace, Trace
from mstar_runtime.chat import Reply
from mstar_runtime.contract import Episode, Outcome, Store
from mstar_runtime.memory import Written
from mstar_runtime.text import shorten

EXCERPT_CHARS = 4_000
MAX_EVIDENCE = 30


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
        """`stores` is None where the memory could not be copied."""
        stores = stores or ()
        self._episodes = {episode.id: episode for episode in episodes}
        self._written = {each.episode.id: each for each in written}
        self._stores, self._replies = stores, replies
        upkeep = [*(each.outcome for each in written), *consolidations]
        self._rewrites = any(outcome.calls for outcome in upkeep) and any(store.total for store in stores)
        self._broken = next((f"In `consolidate`: {each.error}" for each in consolidations if each.error), "")
        if written and all(each.outcome.error for each in written):
            self._broken = f"In `write`: {written[0].outcome.error}"
        unread = [line for outcome in upkeep for line in outcome.logs if line.startswith("unreadable")]
        self._notes = (
            [f"While writing, the program could not use {len(unread)} replies. The first: {unread[0]}"]
            if unread
            else []
        )
        self._gaps = faults.Gaps(written, consolidations)

    def results(self, answers: Sequence[Answered]) -> list[Result]:
        wanted = {p for each in answers for _, text in self._evidence_of(each.case) for p in diagnosis.phrases(text)}
        cells = [column for store in self._stores for column in zip(*store.rows, strict=False)]
        columns = (joint.join(column) for column in cells for joint in ("\n", ""))  # a chunk may end inside a word
        stored = diagnosis.phrases_among((text.replace("\\n", " ") for text in columns), wanted)
        return [self._result(each, stored) for each in answers]

    def _result(self, answered: Answered, stored: set[diagnosis.Phrase]) -> Result:
        recall, tried = answered.recall, answered.attempt
        evidence = tuple(
            self._follow(episode, text, answered, stored) for episode, text in self._evidence_of(answered.case)
        )
        missed = {each.episode for each in evidence if not each.retrieved}
        lost = self._gaps.loss_of(answered.case, recall, lambda episode: episode not in missed) or tried.lost
        score = None if lost else tried.score
        calls = (*recall.outcome.calls, *tried.calls, *(score.calls if score else ()))
        cut = recall.outcome.text[len(recall.context) :]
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
            warnings=(
                *self._notes,
                *{w: None for key in calls if key in self._replies for w in self._replies[key].warnings},
            ),
        )
        if score is None or score.value >= PASS_MARK:
            return Result(answered.case, score.value if score else None, None, tried.answer, trace)
        rewriting = {"rewrites": self._rewrites, "rewrites_on_read": self._rewrote(recall.outcome)}
        return Result(
            answered.case,
            score.value,
            diagnosis.cause_of(evidence, error=trace.error, **rewriting),
            tried.answer,
            trace,
        )

    def _rewrote(self, read: Outcome) -> bool:
        """Whether `read` returned a model's words."""
        texts = (self._replies[key].text.strip()[:60] for key in read.calls if key in self._replies)
        return any(text in read.text for text in texts if not text.startswith("{"))

    def _evidence_of(self, case: CaseRecord) -> list[tuple[Episode, str]]:
        spans = [(self._episodes[s.episode], s) for s in case.evidence[:MAX_EVIDENCE] if s.episode in self._episodes]
        return [(episode, diagnosis.focus(episode.text[span.start : span.end], case.answer)) for episode, span in spans]

    def _follow(self, episode: Episode, text: str, answered: Answered, stored: set[diagnosis.Phrase]) -> EvidenceTrace:
        phrases, recall = diagnosis.phrases(text), answered.recall
        shown = diagnosis.covered(phrases, diagnosis.phrases_among([recall.context], phrases))
        retrieved = shown or diagnosis.covered(phrases, diagnosis.phrases_among([recall.outcome.text], phrases))
        written = self._written.get(episode.id, Written(episode, None, Outcome()))
        return EvidenceTrace(
            episode=episode.id,
            text=shorten(text, EXCERPT_CHARS),
            time=episode.time.isoformat() if episode.time else None,
            stored=retrieved or diagnosis.covered(phrases, stored),
            retrieved=retrieved,
            cut=retrieved and not shown,
            item=written.item,
            error=written.outcome.error,
            calls=written.outcome.calls,
        )
