"""An adapter and a text memory, which both take every episode and both answer every question."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from baselines.kinds.lora.memory import LoraMemory
from mstar_runtime.contract import Episode, Outcome
from mstar_runtime.memory import Earlier, ProgramMemory, Recall, Written


class JoinedMemory:
    def __init__(self, adapter: LoraMemory, text: ProgramMemory) -> None:
        self._adapter, self._text = adapter, text

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        pairs = zip(self._adapter.write(episodes), self._text.write(episodes), strict=True)
        return [replace(second, outcome=_joined(first.outcome, second.outcome)) for first, second in pairs]

    def settle(self) -> float:
        return self._adapter.settle()

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        """A program's times have no zone."""
        texts = self._text.recall(questions, now and now.replace(tzinfo=None), earlier)
        pairs = zip(self._adapter.recall(questions), texts, strict=True)
        return [replace(second, outcome=_joined(first.outcome, second.outcome)) for first, second in pairs]

    def close(self) -> None:
        self._adapter.close()
        self._text.close()


def _joined(adapter: Outcome, text: Outcome) -> Outcome:
    """The adapter's one line comes first, where the limit on a recall cannot cut it."""
    return replace(
        text,
        text="\n\n".join(filter(None, [adapter.text, text.text])),
        error=adapter.error or text.error,
        seconds=adapter.seconds + text.seconds,
    )
