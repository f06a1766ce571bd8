"""No memory

Stores nothing and recalls nothing. Its score is what the agent manages unaided.
"""

from dataclasses import dataclass
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "Nothing needs to be looked up."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""


@dataclass
class KnowledgeItem:
    note: str = ""


@dataclass
class Query:
    text: str = ""


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        pass

    def read(self, query: Query) -> str:
        return ""
