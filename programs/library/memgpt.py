"""MemGPT

The model edits a small core block and adds to an archive. Recent episodes wait in a queue, whose overflow is folded
into a summary. It recalls the core, the summary, the queue and hits from the archive.

After Packer et al. (arXiv 2310.08560). This is our own version, and differs:
- The model makes one batch of edits for each episode, with no chain of further calls.
- The archive is searched once, with the agent's query, and not paged through.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "Write a search query that would find the answer."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "edit its own memory"
LIMITS = {"read_chars": 9_000, "write_calls": 2}
CORE_CHARS = 1_500
QUEUE_CHARS = 3_000
EDIT = """You manage your own memory. The core ({size} of {limit} characters) is always in view: keep only the key facts
about the people there, and correct it when they change. Archive other details that may be asked for later.
Reply with JSON: {{"calls": [{{"function": "core_append", "text": "..."}},
{{"function": "core_replace", "old": "...", "text": "..."}}, {{"function": "archive_insert", "text": "..."}}]}}

Core:
{core}

New episode:
{episode}"""
FOLD = """Fold these episodes into the summary, in under 1,500 characters. Reply with JSON: {{"summary": "..."}}

Summary:
{summary}

Episodes:
{evicted}"""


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


def nearest(index: Any, text: str, count: int) -> list[int]:
    """Ids are numbers, and the best comes first."""
    return [int(key) for key in index.query(query_texts=[text], n_results=count, include=[])["ids"][0]]


def dated(toolkit: Any, text: str) -> str:
    time = toolkit.episode.time
    return f"[{time.day} {time:%B %Y}] {text}" if time else text


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("archive")
        self.archive: list[str] = []
        self.queue: list[str] = []
        self.core = ""
        self.summary = ""

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        self.queue.append(dated(self.toolkit, raw_text[:20_000]))
        prompt = EDIT.format(size=len(self.core), limit=CORE_CHARS, core=self.core, episode=self.queue[-1])
        for call in ask(self.toolkit, prompt, "calls", list) or []:
            if isinstance(call, dict):
                self.perform(str(call.get("function")), str(call.get("old") or ""), str(call.get("text") or ""))
        if sum(map(len, self.queue)) > QUEUE_CHARS:
            self.evict()

    def perform(self, function: str, old: str, text: str) -> None:
        edited = (
            self.core.replace(old, text)
            if function == "core_replace" and old and old in self.core
            else f"{self.core}\n{text}"
        )
        if function in ("core_append", "core_replace") and len(edited) <= CORE_CHARS:
            self.core = edited.strip()
        elif text:  # what does not fit the core goes to the archive too
            self.index.add(ids=[str(len(self.archive))], documents=[text])
            self.archive.append(dated(self.toolkit, text))

    def evict(self) -> None:
        evicted = []
        while sum(map(len, self.queue)) > QUEUE_CHARS / 2:
            evicted.append(self.queue.pop(0))
        folded = ask(self.toolkit, FOLD.format(summary=self.summary, evicted="\n\n".join(evicted)), "summary", str)
        self.summary = (folded or self.summary)[:1_500]

    def read(self, query: Query) -> str:
        hits = [self.archive[key] for key in nearest(self.index, query.text, 10)]
        return "\n".join(["Core:", self.core, "Summary:", self.summary, "Archive:", *hits, "Recent:", *self.queue])
