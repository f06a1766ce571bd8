"""Generative Agents

Keeps a stream of observations, each with an importance from 1 to 10. Once these sum past 150, it reflects into
insights that cite their evidence. Recall weighs recency, importance and relevance equally.

After Park et al. (arXiv 2304.03442). This is our own version, and differs:
- One call reflects on the latest memories; the paper first asks for questions, and retrieves for each.
- Recency runs from a memory's creation, not its last recall, so reads change nothing.
- There is no planning.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = (
    "List the events and facts in the text, each as one sentence that stands alone, and rate how much each matters."
)
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "rate observations and reflect on them"
REFLECT_AT = 150
DECAY_AN_HOUR = 0.995
TOP_K = 15
REFLECT = """{memories}

What can be concluded from these that none says alone? Give up to five insights, each with the numbers of its evidence.
Reply with JSON: {{"insights": [{{"text": "...", "evidence": [1, 4]}}]}}"""


@dataclass
class KnowledgeItem:
    observations: list[str] = field(
        default_factory=list, metadata={"description": "Events and facts, one sentence each"}
    )
    importances: list[int] = field(
        default_factory=list, metadata={"description": "For each, 1 (routine) to 10 (life-changing)"}
    )


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


def ask(toolkit: Any, prompt: str, key: str, kind: type) -> Any:
    """The value under `key` in the model's JSON reply, or None if the reply cannot be used."""
    reply = toolkit.llm_completion([{"role": "user", "content": prompt}])
    try:
        value = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])[key]
    except (ValueError, KeyError):
        value = None
    if not isinstance(value, kind):
        toolkit.logger.debug(f"unreadable reply: {reply[:200]}")
        return None
    return value


def dated(toolkit: Any, text: str) -> str:
    time = toolkit.episode.time
    return f"[{time.day} {time:%B %Y}] {text}" if time else text


def scaled(values: list[float]) -> list[float]:
    low, high = min(values), max(values)
    return [(value - low) / (high - low) if high > low else 0.0 for value in values]


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("stream")
        self.stream: list[dict[str, Any]] = []
        self.unreflected = 0
        self.hour = 0.0

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        time = self.toolkit.episode.time
        self.hour = time.toordinal() * 24 + time.hour if time else self.hour + 1
        for observation, rating in zip(
            item.observations, [*item.importances, *[5] * len(item.observations)], strict=False
        ):
            self.unreflected += self.remember(observation, min(10, max(1, rating)))
        if self.unreflected > REFLECT_AT:
            self.reflect()

    def remember(self, text: str, importance: int) -> int:
        self.index.add(ids=[str(len(self.stream))], documents=[text])
        self.stream.append({"text": dated(self.toolkit, text), "importance": importance, "hour": self.hour})
        return importance

    def reflect(self) -> None:
        self.unreflected = 0
        listed = "\n".join([f"{i}: {memory['text']}" for i, memory in enumerate(self.stream)][-100:])
        for insight in (ask(self.toolkit, REFLECT.format(memories=listed), "insights", list) or [])[:5]:
            if isinstance(insight, dict) and insight.get("text"):
                self.remember(f"Insight: {insight['text']} (from memories {insight.get('evidence', [])})", 8)

    def read(self, query: Query) -> str:
        if not self.stream:
            return ""
        found = self.index.query(query_texts=[query.text], n_results=len(self.stream), include=["distances"])
        memories = [self.stream[int(key)] for key in found["ids"][0]]
        recency = scaled([DECAY_AN_HOUR ** max(0, self.hour - memory["hour"]) for memory in memories])
        importance, relevance = (
            scaled([memory["importance"] for memory in memories]),
            scaled([-far for far in found["distances"][0]]),
        )
        order = sorted(range(len(memories)), key=lambda i: -(recency[i] + importance[i] + relevance[i]))
        return "\n".join(memories[i]["text"] for i in order[:TOP_K])
