"""LLM summarizer

Keeps every episode as it came. Each read asks a model to sum up what bears on the query.
"""

from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Sum up the text in one sentence."
INSTRUCTION_QUERY = "Say what must be looked up to find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "sum up 30,000 characters at once"

SOURCE_CHARS = 30_000
READ_CHARS = 3_000
SUMMARY_PROMPT = """Records:
{records}

Sum up briefly what these records say about the query below. Keep names, dates and numbers exact.

Query: {query}"""


@dataclass
class KnowledgeItem:
    summary: str = field(default="", metadata={"description": "What the text is about"})


@dataclass
class Query:
    text: str = field(metadata={"description": "What to look up"})


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.episodes: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        self.episodes.append(raw_text)

    def read(self, query: Query) -> str:
        if not self.episodes:
            return ""
        records = "\n\n".join(self.episodes)[:SOURCE_CHARS]
        prompt = SUMMARY_PROMPT.format(records=records, query=query.text)
        summary: str = self.toolkit.llm_completion([{"role": "user", "content": prompt}])
        return summary[:READ_CHARS]
