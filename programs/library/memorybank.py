"""MemoryBank

Keeps dated turns, daily summaries and a portrait of the user. Similarity is weighted by exp(-days / strength), and
a recall adds strength, so what is never recalled fades.

After Zhong et al. (arXiv 2305.10250). This is our own version, and differs:
- Strength starts at 30 days and grows by 30, since histories here span months.
- A faded memory is passed over, not deleted at random, so that runs repeat.
"""

import json
import math
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "write daily summaries and a portrait"
STATEFUL_READ = True
LIMITS = {"read_chars": 4_000}
STRENGTH_DAYS = 30
FORGOTTEN_BELOW = 0.001
TOP_K = 10
DIGEST = """Update the summary of this day with the episode, and the portrait of the people in it (their
circumstances, tastes and character), each in under 700 characters. Reply with JSON: {{"digest": {{"summary":
"...", "portrait": "..."}}}}

The day so far: {summary}
Portrait: {portrait}

{episode}"""


@dataclass
class KnowledgeItem:
    note: str = ""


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


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("memories", metadata={"hnsw:space": "cosine"})
        self.memories: list[dict[str, Any]] = []
        self.summaries: dict[int, int] = {}
        self.portrait = ""

    def day(self) -> int:
        return int(self.toolkit.now.toordinal()) if self.toolkit.now else 0

    def keep(self, text: str, key: int | None = None) -> int:
        if key is None:
            key = len(self.memories)
            self.memories.append({})
            self.index.add(ids=[str(key)], documents=[text])
        else:
            self.index.update(ids=[str(key)], documents=[text])
        self.memories[key] = {"text": dated(self.toolkit, text), "recalled": self.day(), "strength": STRENGTH_DAYS}
        return key

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        for turn in filter(str.strip, raw_text.splitlines()):
            self.keep(turn[:1_000])
        key = self.summaries.get(self.day())
        so_far = "" if key is None else self.memories[key]["text"]
        digest = (
            ask(
                self.toolkit,
                DIGEST.format(summary=so_far, portrait=self.portrait, episode=raw_text[:20_000]),
                "digest",
                dict,
            )
            or {}
        )
        self.portrait = str(digest.get("portrait") or self.portrait)[:1_000]
        if digest.get("summary"):
            self.summaries[self.day()] = self.keep(f"Summary of the day: {digest['summary']}", key)

    def retention(self, key: int) -> float:
        memory = self.memories[key]
        return math.exp(-max(0, self.day() - int(memory["recalled"])) / int(memory["strength"]))

    def read(self, query: Query) -> str:
        found = self.index.query(query_texts=[query.text], n_results=4 * TOP_K, include=["distances"])
        pairs = [(int(key), 1 - far) for key, far in zip(found["ids"][0], found["distances"][0], strict=True)]
        weights = {
            key: similarity * self.retention(key) for key, similarity in pairs if self.retention(key) > FORGOTTEN_BELOW
        }
        chosen = sorted(weights, key=lambda key: -weights[key])[:TOP_K]
        for key in chosen:
            self.memories[key].update(recalled=self.day(), strength=self.memories[key]["strength"] + STRENGTH_DAYS)
        return "\n".join([f"Portrait: {self.portrait}", *(self.memories[key]["text"] for key in chosen)])
