"""Compression

Folds each episode into one running summary, and recalls that summary whatever is asked.

After the compression baseline in SelfMem (Yang, Wu, Wong and Wang, arXiv 2607.03726). This is our own version, and
differs:
- It folds after every episode, not when a window is full.
- An unreadable reply keeps the old summary, and loses the episode.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "Nothing needs to be looked up."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "rewrite a long summary"
LIMITS = {"read_chars": 6_000}
FOLD = """Below are a running summary of a long history, and its next episode. Rewrite the summary to
take the episode in.
Keep names, dates, numbers and decisions; where a fact has changed, keep the new value and note the old. Stay under
5,500 characters, by dropping what matters least. Reply with JSON: {{"summary": "..."}}

Summary:
{summary}

Episode:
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
        self.summary = ""

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        prompt = FOLD.format(summary=self.summary, episode=dated(self.toolkit, raw_text[:20_000]))
        self.summary = ask(self.toolkit, prompt, "summary", str) or self.summary

    def read(self, query: Query) -> str:
        return self.summary
