"""Voyager

After a success, writes a named and described procedure, which replaces any of that name. It recalls the nearest
five.

After Wang et al. (arXiv 2305.16291). This is our own version, and differs:
- A procedure is text for the agent to follow, not code that runs.
- There is no curriculum. An episode with no outcome counts as a success.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "State the task that is to be done."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "write procedures"
LIMITS = {"read_chars": 4_000}
DISTIL = """{episode}

Turn what worked here into a procedure that can be reused, with placeholders for the particular things. If it improves
one of these, give it the same name: {names}.
Reply with JSON: {{"skill": {{"name": "snake_case", "description": "when to use it", "procedure": "the steps"}}}}"""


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
        self.index = toolkit.chroma.get_or_create_collection("skills")
        self.skills: dict[str, str] = {}

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        if self.toolkit.episode.outcome == "failure":
            return
        prompt = DISTIL.format(episode=raw_text[:20_000], names=", ".join(list(self.skills)[-50:]) or "(none yet)")
        skill = ask(self.toolkit, prompt, "skill", dict) or {}
        if skill.get("name") and skill.get("procedure"):
            name, description = str(skill["name"]), str(skill.get("description") or skill["name"])
            self.skills[name] = f"{name}: {description}\n{skill['procedure']}"
            self.index.upsert(ids=[name], documents=[description])

    def read(self, query: Query) -> str:
        names = self.index.query(query_texts=[query.text], n_results=5, include=[])["ids"][0]
        return "\n\n".join(self.skills[name] for name in names)
