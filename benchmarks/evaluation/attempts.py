"""The agent's attempt at one case, and its score."""

from dataclasses import dataclass, replace

from benchmarks.environments.base import Environment
from benchmarks.environments.playing import play
from benchmarks.evaluation import faults
from benchmarks.overrulings import ruling_on
from benchmarks.scorers.base import CallScorer, Score, Scorer
from benchmarks.scorers.declining import score_with
from benchmarks.traces import Move
from formats.records import CaseRecord
from mstar_runtime.conversation import Turn
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault
from mstar_runtime.memory import Memory, Recall


@dataclass(frozen=True)
class Task:
    scorer: Scorer
    judge: Door | None = None
    environment: Environment | None = None


@dataclass(frozen=True)
class Attempt:
    answer: str = ""
    score: Score | None = None  # None is not measured
    problem: str = ""  # why it is not measured
    error: str = ""  # the program's own
    moves: tuple[Move, ...] = ()
    calls: tuple[str, ...] = ()
    loss: faults.Loss = faults.Loss.UNKNOWN  # the kind of its problem

    @property
    def lost(self) -> faults.Lost | None:
        return faults.Lost(self.loss, self.problem) if self.problem else None


def attempt(task: Task, memory: Memory, case: CaseRecord, recall: Recall) -> Attempt:
    if blame := faults.in_read(recall.outcome):
        return _blamed(blame)
    try:
        if task.environment:
            return _played(task.environment, memory, case, recall)
        return _answered(task, memory, case, recall)
    except RequestFault as fault:
        return _blamed(faults.in_answer(fault, memory, case, recall))


def _answered(task: Task, memory: Memory, case: CaseRecord, recall: Recall) -> Attempt:
    reply = memory.answer(case.conversation, recall, case.tools)
    answer = Turn("assistant", reply.text.strip(), calls=reply.tool_calls).body
    if (right := ruling_on(case, answer)) is not None:
        reason = f"The team ruled that this answer is {'right' if right else 'wrong'}."
        return Attempt(answer, Score(float(right), reason), calls=(reply.key,))
    if reply.tool_calls and isinstance(task.scorer, CallScorer):
        return Attempt(answer, task.scorer.score_calls(case, reply.tool_calls), calls=(reply.key,))
    try:
        return Attempt(answer, score_with(task.scorer, case, answer, task.judge), calls=(reply.key,))
    except RequestFault as fault:
        return replace(_blamed(faults.in_judging(fault)), answer=answer, calls=(reply.key,))


def _played(environment: Environment, memory: Memory, case: CaseRecord, recall: Recall) -> Attempt:
    game = play(environment, case, lambda messages: memory.answer(messages, recall))
    ending = f"{'Won' if game.won else 'Not won'} in {len(game.calls)} steps."
    return Attempt(game.transcript, Score(float(game.won), ending), moves=game.moves, calls=game.calls)


def _blamed(blame: faults.Lost | faults.Failed) -> Attempt:
    if isinstance(blame, faults.Lost):
        return Attempt(problem=blame.reason, loss=blame.kind)
    return Attempt(score=Score(0.0, blame.reason), error=blame.error)
