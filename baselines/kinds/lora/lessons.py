"""Makes the lessons that teach an adapter to give back a line of an episode when shown a few of its words."""

import math
import random
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mstar_runtime.contract import Episode

PASSAGE_CHARS = 240
BATCH = 8
CUE_WORDS = (2, 6)


@dataclass(frozen=True)
class Lesson:
    cue: str
    passage: str


@dataclass(frozen=True)
class Course:
    """All that an adapter depends on, but for its base model."""

    passages: tuple[str, ...]
    least_steps: int
    seed: int

    @property
    def steps(self) -> int:
        """Return the number of steps, raised so that no passage goes unseen."""
        return max(self.least_steps, math.ceil(len(self.passages) / BATCH))

    def batches(self) -> Iterator[list[Lesson]]:
        """Yield a batch for each step. Passages of like length go together, since padding takes as long as text."""
        chance, ordered = random.Random(self.seed), sorted(self.passages, key=len)
        batches = [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]
        waiting = list[list[str]]()
        for _ in range(self.steps):
            waiting = waiting or chance.sample(batches, len(batches))
            yield [Lesson(_cue(passage, chance), passage) for passage in waiting.pop()]


def passages_of(episode: Episode) -> list[str]:
    label = f"[{episode.outcome}] " if episode.outcome else ""
    return [label + piece for line in episode.text.splitlines() for piece in textwrap.wrap(line, PASSAGE_CHARS)]


def _cue(passage: str, chance: random.Random) -> str:
    """Pick words in no order, as a question has them. Text with no spaces gives its characters."""
    words: Sequence[str] = passage.split() if " " in passage else passage
    return " ".join(word.strip(".,:;!?") for word in chance.sample(words, min(len(words), chance.randint(*CUE_WORDS))))
