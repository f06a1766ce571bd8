"""Trajectory retrieval

Keeps each trajectory whole, keyed on its task, and recalls the nearest one.

After the baseline of that name in M* (Pan et al., arXiv 2604.11811). This is our own version, and differs:
- Where an episode states no task, its start is the key.
"""

from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "State the task that is to be done."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

LIMITS = {"read_chars": 6_000}


@dataclass
class KnowledgeItem:
    note: str = ""


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


def nearest(index: Any, text: str, count: int) -> list[int]:
    """Ids are numbers, and the best comes first."""
    return [int(key) for key in index.query(query_texts=[text], n_results=count, include=[])["ids"][0]]


def dated(toolkit: Any, text: str) -> str:
    time = toolkit.episode.time
    return f"[{time.day} {time:%B %Y}] {text}" if time else text


def task_of(text: str) -> str:
    """The line that states the task, or else the episode's start."""
    return next((line for line in text.splitlines() if "task" in line.lower()[:20]), text[:400])


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("tasks")
        self.trajectories: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        outcome = self.toolkit.episode.outcome
        self.index.add(ids=[str(len(self.trajectories))], documents=[task_of(raw_text)])
        self.trajectories.append(
            dated(self.toolkit, f"An attempt that ended in {outcome}:\n{raw_text}" if outcome else raw_text)
        )

    def read(self, query: Query) -> str:
        return "".join(self.trajectories[i] for i in nearest(self.index, query.text, 1))
