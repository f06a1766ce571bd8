"""LoCoMo-style observations

Turns each episode into dated observations about each speaker, and recalls the nearest.

After Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang (ACL 2024). This is our own version, and differs:
- Observations are found by the product's embedder, not by the paper's retriever.
- They do not cite the turns that they came from.
"""

from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = (
    "List what the text shows about each speaker's life, plans and opinions. "
    "Each observation is one sentence that names its speaker and stands alone."
)
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "list observations"
TOP_K = 15


@dataclass
class KnowledgeItem:
    observations: list[str] = field(
        default_factory=list, metadata={"description": "Observations, each naming its speaker"}
    )


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


def nearest(index: Any, text: str, count: int) -> list[int]:
    """Ids are numbers, and the best comes first."""
    return [int(key) for key in index.query(query_texts=[text], n_results=count, include=[])["ids"][0]]


def dated(toolkit: Any, text: str) -> str:
    time = toolkit.episode.time
    return f"[{time.day} {time:%B %Y}] {text}" if time else text


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("observations")
        self.observations: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        for observation in filter(str.strip, item.observations):
            self.index.add(ids=[str(len(self.observations))], documents=[observation])
            self.observations.append(dated(self.toolkit, observation))

    def read(self, query: Query) -> str:
        return "\n".join(self.observations[i] for i in nearest(self.index, query.text, TOP_K))
