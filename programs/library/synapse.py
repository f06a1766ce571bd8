"""Synapse

Keeps each trajectory as an exemplar, with its actions whole and its observations shortened, keyed on the task. It
recalls the nearest three.

After Zheng et al. (arXiv 2306.07863). This is our own version, and differs:
- Observations are shortened by a rule that keeps the clauses which the task or the next action names; the paper
  asks a model.
- Failed attempts are not kept.
"""

import re
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "State the task that is to be done."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

LIMITS = {"read_chars": 6_000}
OBSERVATION_CHARS = 120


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


def shortened(observation: str, what_matters: str) -> str:
    if len(observation) <= OBSERVATION_CHARS:
        return observation
    words = set(re.findall(r"\w{3,}", what_matters.lower())) - {"the", "and", "you", "your", "task"}
    first, *rest = observation.split(", ")
    return ", ".join([first, *(part for part in rest if words & set(re.findall(r"\w+", part.lower())))])[
        :OBSERVATION_CHARS
    ]


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("tasks")
        self.exemplars: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        if self.toolkit.episode.outcome == "failure":
            return
        task, lines = task_of(raw_text), raw_text.splitlines()
        kept = [
            line if line.startswith(">") or line == task else shortened(line, f"{task} {after}")
            for line, after in zip(lines, [*lines[1:], ""], strict=False)
        ]
        self.index.add(ids=[str(len(self.exemplars))], documents=[task])
        self.exemplars.append(dated(self.toolkit, "\n".join(kept)))

    def read(self, query: Query) -> str:
        share = self.toolkit.limits.read_chars // 3 - 2
        return "\n\n".join(self.exemplars[i][:share] for i in nearest(self.index, query.text, 3))
