"""The agent's attempt at one case, and its score. Whose fault a failure is decides whether the score suffers."""

from dataclasses import dataclass

from benchmarks.environments.base import Environment
from benchmarks.environments.playing import play
from benchmarks.records import CaseRecord
from benchmarks.scorers.base import Score, Scorer
from benchmarks.traces import Move
from mstar_runtime.door import Door
from mstar_runtime.errors import RequestFault, TooLong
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


def attempt(task: Task, memory: Memory, case: CaseRecord, recall: Recall) -> Attempt:
    if recall.outcome.fault:
        return Attempt(problem=recall.outcome.fault)
    if recall.outcome.error:
        return Attempt(score=Score(0.0, "The program failed in `read`."), error=recall.outcome.error)
    try:
        return (
            _played(task.environment, memory, case, recall)
            if task.environment
            else _answered(task, memory, case, recall)
        )
    except RequestFault as fault:
        if isinstance(fault, TooLong) and _programs_share(memory, recall) > sum(len(m.content) for m in case.messages):
            return Attempt(score=Score(0.0, "The program made the prompt too long."), error=str(fault))
        return Attempt(problem=str(fault))


def _answered(task: Task, memory: Memory, case: CaseRecord, recall: Recall) -> Attempt:
    reply = memory.answer(case.messages, recall)
    answer = reply.text.strip()
    try:
        return Attempt(answer, task.scorer.score(case, answer, task.judge), calls=(reply.key,))
    except RequestFault as fault:
        return Attempt(answer, problem=f"The judge gave no verdict. {fault}", calls=(reply.key,))


def _played(environment: Environment, memory: Memory, case: CaseRecord, recall: Recall) -> Attempt:
    game = play(environment, case, lambda messages: memory.answer(messages, recall))
    ending = f"{'Won' if game.won else 'Not won'} in {len(game.calls)} steps."
    return Attempt(game.transcript, Score(float(game.won), ending), moves=game.moves, calls=game.calls)


def _programs_share(memory: Memory, recall: Recall) -> int:
    return len(recall.context) + len(memory.declaration.always_on) + len(memory.declaration.response_instruction)
