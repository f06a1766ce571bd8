"""A-Mem

Makes each episode a note with keywords, a context and tags. The model links it to some of its five nearest notes,
and revises those. It recalls the ten nearest notes and the notes that they link to.

After Xu et al. (arXiv 2502.12110). This is our own version, and differs:
- A note is a whole episode, where the paper makes one for each turn.
- One call both links and revises.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Describe the text so that it can be found again and related to other notes."
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "link and revise notes"
LIMITS = {"read_chars": 24_000}
TOP_K = 10
EVOLVE = """A new note joins a network of notes. Choose the neighbours that are really related to it, and
link them. Where the new note changes what a neighbour means, give that neighbour a new context and tags;
otherwise leave those out.
Reply with JSON: {{"links": [{{"id": 3, "context": "...", "tags": ["..."]}}]}}

New note: {note}

Neighbours:
{neighbours}"""


@dataclass
class KnowledgeItem:
    keywords: list[str] = field(default_factory=list, metadata={"description": "The names and terms that matter most"})
    context: str = field(default="", metadata={"description": "One sentence on what it is about"})
    tags: list[str] = field(default_factory=list, metadata={"description": "A few broad categories"})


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
        self.index = toolkit.chroma.get_or_create_collection("notes")
        self.notes: list[dict[str, Any]] = []

    def describe(self, key: int, chars: int = 600) -> str:
        note = self.notes[key]
        return f"{note['context']} ({', '.join([*note['keywords'], *note['tags']])})\n{note['content'][:chars]}"

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        key = len(self.notes)
        self.notes.append(
            {
                "content": dated(self.toolkit, raw_text),
                "context": item.context,
                "keywords": item.keywords,
                "tags": item.tags,
                "links": [],
            }
        )
        near = nearest(self.index, self.describe(key), 5)
        self.index.add(ids=[str(key)], documents=[self.describe(key)])
        prompt = EVOLVE.format(
            note=self.describe(key), neighbours="\n\n".join(f"{i}: {self.describe(i)}" for i in near)
        )
        for link in (ask(self.toolkit, prompt, "links", list) if near else None) or []:
            if isinstance(link, dict) and link.get("id") in near:
                self.link(key, int(link["id"]), link)

    def link(self, key: int, other: int, revision: dict[str, Any]) -> None:
        note = self.notes[other]
        self.notes[key]["links"].append(other)
        note["links"].append(key)
        note["context"] = str(revision.get("context") or note["context"])
        note["tags"] = (
            [str(tag) for tag in revision["tags"]] if isinstance(revision.get("tags"), list) else note["tags"]
        )
        self.index.update(ids=[str(other)], documents=[self.describe(other)])

    def read(self, query: Query) -> str:
        near = nearest(self.index, query.text, TOP_K)
        chosen = list(dict.fromkeys(each for key in near for each in (key, *self.notes[key]["links"][-3:])))
        return "\n\n".join(self.describe(key, 4_000) for key in chosen)
