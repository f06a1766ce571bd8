"""Full context

Keeps everything, and shows the agent the newest text that fits the limit that it is granted.

After the long-context baseline of the memory papers. This is our own version, and differs:
- The limit is in characters, not tokens.
"""

from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "Nothing needs to be looked up."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

LIMITS = {"read_chars": 100_000}


@dataclass
class KnowledgeItem:
    note: str = ""


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


def dated(toolkit: Any, text: str) -> str:
    time = toolkit.episode.time
    return f"[{time.day} {time:%B %Y}] {text}" if time else text


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.episodes: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        self.episodes.append(dated(self.toolkit, raw_text))

    def read(self, query: Query) -> str:
        return "\n\n".join(self.episodes)[-self.toolkit.limits.read_chars :]
