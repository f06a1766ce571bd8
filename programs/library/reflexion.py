"""Reflexion

After a failure, writes a diagnosis and a new plan, and recalls the last three. It needs attempts with outcomes: on
plain history it stores nothing.

After Shinn et al. (arXiv 2303.11366). This is our own version, and differs:
- Reflections are shared by all tasks, so the last three also reach the scored cases.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "Nothing needs to be looked up."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "reflect on a failure"
KEPT = 3
REFLECT = """This attempt failed.

{attempt}

Earlier reflections:
{earlier}

Say in two or three sentences which choice lost it, and give a concrete plan that avoids that.
Reply with JSON: {{"reflection": "..."}}"""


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


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.reflections: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        if self.toolkit.episode.outcome != "failure":
            return
        prompt = REFLECT.format(attempt=raw_text[:20_000], earlier="\n".join(self.reflections))
        if reflection := ask(self.toolkit, prompt, "reflection", str):
            self.reflections = [*self.reflections, reflection][-KEPT:]

    def read(self, query: Query) -> str:
        return "\n".join(f"Lesson from a failed attempt: {each}" for each in self.reflections)
