"""Mem0-style facts (our rewrite, not the real Mem0)

Extracts facts. Shown each fact's neighbours, the model adds it, updates or deletes a neighbour, or does nothing.

After Chhikara et al. (arXiv 2504.19413). This is our own version, and differs:
- One call decides on all of an episode's facts.
- Extraction sees the episode alone, with no running summary.
- There is no graph variant. If the reply is unreadable, the facts are added.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = (
    "List the lasting facts in the text. Each is one short sentence that names its subject and stands alone."
)
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "decide how a new fact changes the stored ones"
TOP_K = 10
NEIGHBOURS = 5
RECONCILE = """You keep a store of facts consistent. For each new fact choose one operation:
add (it is new), update (it corrects or extends a stored fact: give that id, and the merged text),
delete (it shows that a stored fact is false: give that id), or none (it is already known).
Reply with JSON: {{"operations": [{{"op": "update", "id": 3, "text": "..."}}, {{"op": "add", "text": "..."}}]}}

Stored facts:
{stored}

New facts:
{new}"""


@dataclass
class KnowledgeItem:
    facts: list[str] = field(default_factory=list, metadata={"description": "Lasting facts, one sentence each"})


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


def nearest(index: Any, text: str, count: int) -> list[int]:
    """Ids are numbers, and the best comes first."""
    return [int(key) for key in index.query(query_texts=[text], n_results=count, include=[])["ids"][0]]


def dated(toolkit: Any, text: str) -> str:
    time = toolkit.episode.time
    return f"[{time.day} {time:%B %Y}] {text}" if time else text


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("facts")
        self.facts: dict[int, str] = {}
        self.next_id = 0

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        new = [fact for fact in item.facts if fact.strip()]
        near = sorted({key for fact in new for key in nearest(self.index, fact, NEIGHBOURS)})
        stored = "\n".join(f"{key}: {self.facts[key]}" for key in near)
        operations = (
            ask(self.toolkit, RECONCILE.format(stored=stored, new="\n".join(new)), "operations", list) if near else None
        )
        for operation in [{"op": "add", "text": fact} for fact in new] if operations is None else operations:
            if isinstance(operation, dict):
                self.apply(str(operation.get("op")).lower(), str(operation.get("id")), str(operation.get("text") or ""))

    def apply(self, op: str, target: str, text: str) -> None:
        known = int(target) if target.isdecimal() and int(target) in self.facts else None
        if op == "delete" and known is not None:
            del self.facts[known]
            self.index.delete(ids=[target])
        elif op in ("add", "update") and text:
            key = known if op == "update" and known is not None else self.next_id
            self.next_id += 1
            self.facts[key] = dated(self.toolkit, text)
            self.index.upsert(ids=[str(key)], documents=[text])

    def read(self, query: Query) -> str:
        return "\n".join(self.facts[key] for key in nearest(self.index, query.text, TOP_K))
