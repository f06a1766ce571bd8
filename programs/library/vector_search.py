"""Vector search

Cuts each episode into passages, indexes their embeddings, and recalls those that best match the query.
"""

from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Sum up the text in one sentence."
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

CHUNK_CHARS = 500
TOP_K = 5


@dataclass
class KnowledgeItem:
    summary: str = field(default="", metadata={"description": "What the text is about"})


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


def split(text: str) -> list[str]:
    """Cut the text into chunks of equal length."""
    chunks = (text[start : start + CHUNK_CHARS] for start in range(0, len(text), CHUNK_CHARS))
    return [chunk for chunk in chunks if chunk.strip()]


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("passages")
        self.passages: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        passages = split(raw_text)
        if not passages:
            return
        ids = range(len(self.passages), len(self.passages) + len(passages))
        self.passages.extend(passages)
        self.index.add(ids=[str(i) for i in ids], documents=passages)

    def read(self, query: Query) -> str:
        if not self.passages:
            return ""
        best = self.nearest(query.text, TOP_K)
        return "\n".join(self.passages[i] for i in best)

    def nearest(self, text: str, count: int) -> list[int]:
        """Positions of the passages closest in meaning, best first."""
        found = self.index.query(query_texts=[text], n_results=min(count, len(self.passages)))
        return [int(i) for i in found["ids"][0]]
