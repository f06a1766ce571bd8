"""One scope's evaluation: episodes, practice and cases, in time order, through one memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from benchmarks.causes import PASS_MARK
from benchmarks.evaluation.attempts import Attempt, Task, attempt
from formats.records import CaseRecord
from mstar_runtime.contract import Episode, on_clock
from mstar_runtime.memory import Memory, Recall, Written


@dataclass(frozen=True)
class Answered:
    case: CaseRecord
    recall: Recall
    attempt: Attempt


class Stream:
    def __init__(self, memory: Memory, task: Task, episodes: Sequence[Episode]) -> None:
        self.memory = memory
        self.written: list[Written] = []
        self.recalled: list[Recall] = []
        self._task = task
        self._unwritten = list(episodes)

    def run(
        self,
        cases: Sequence[CaseRecord],
        *,
        earlier: Sequence[CaseRecord] = (),
        practice: Sequence[CaseRecord] = (),
        attempts: int = 0,
    ) -> list[Answered]:
        """Answer the cases. Where reading changes the memory, the cases of `earlier` steps are read again too."""
        recalled = self.recalls(cases, earlier, practice, attempts)
        batches = [self.memory.overlapped(self._answer, pairs) for pairs in recalled]  # under way during later writes
        return [answered for batch in batches for answered in batch]

    def recalls(
        self,
        cases: Sequence[CaseRecord],
        earlier: Sequence[CaseRecord] = (),
        practice: Sequence[CaseRecord] = (),
        attempts: int = 0,
    ) -> Iterator[list[tuple[CaseRecord, Recall]]]:
        """Yield the cases of each moment, with what the memory recalled for them then."""
        replayed = list(earlier) if self.memory.declaration.stateful_read else []
        events = sorted([*replayed, *practice, *cases], key=lambda case: case.time or datetime.max)
        wanted = {case.id for case in cases}
        for (time, offset), group in groupby(events, key=lambda case: (case.time, case.utc_offset)):
            due = list(group)
            self.write_until(time)
            for case in (case for case in due if case.practice):
                self._practise(case, attempts)
            asked = [case for case in due if not case.practice]
            recalls = self.memory.recall(
                [case.question for case in asked],
                on_clock(time, offset),
                [case.earlier for case in asked],
                utc_offset=offset,
            )
            pairs = [(case, recall) for case, recall in zip(asked, recalls, strict=True) if case.id in wanted]
            self.recalled += (recall for _, recall in pairs)
            yield pairs

    def write_until(self, time: datetime | None) -> None:
        """Write the episodes from before `time`, or all of them for None."""
        later = (i for i, each in enumerate(self._unwritten) if time and each.instant and each.instant >= time)
        count = next(later, len(self._unwritten))
        self.written += self.memory.write(self._unwritten[:count])
        del self._unwritten[:count]

    def _answer(self, pair: tuple[CaseRecord, Recall]) -> Answered:
        return Answered(*pair, attempt(self._task, self.memory, *pair))

    def _practise(self, case: CaseRecord, attempts: int) -> None:
        """Attempt a practice case, and write each attempt back with its outcome, never with the expected answer."""
        now, offset = on_clock(case.time, case.utc_offset), case.utc_offset or 0
        for number in range(1, attempts + 1):
            [recall] = self.memory.recall([case.question], now, [case.earlier], utc_offset=offset)
            tried = attempt(self._task, self.memory, case, recall)
            if tried.score is None or tried.error:
                return
            won = tried.score.value >= PASS_MARK
            text = tried.answer if tried.moves else f"Task: {case.question}\nAttempt: {tried.answer}"
            self.written += self.memory.write(
                [Episode(f"{case.id}/{number}", text, now, "success" if won else "failure", offset)]
            )
            if won:
                return
