"""Experience learner

Notes a lesson and a fact from each episode, and recalls the same notes whatever is asked.
"""

from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Note one lesson and one fact from the text, each in a short sentence."
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NOTE_CHARS = 500


@dataclass
class KnowledgeItem:
    lesson: str = field(metadata={"description": "A general lesson that the text teaches"})
    fact: str = field(metadata={"description": "A specific fact worth remembering"})


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.lessons: list[str] = []
        self.facts: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        self.lessons.append(item.lesson)
        self.facts.append(item.fact)

    def read(self, query: Query) -> str:
        lessons = "\n".join(self.lessons)[:NOTE_CHARS]
        facts = "\n".join(self.facts)[:NOTE_CHARS]
        return f"Lessons:\n{lessons}\n\nFacts:\n{facts}"
