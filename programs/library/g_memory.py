"""G-Memory

Keeps each trajectory's key steps, links similar tasks, and every few tasks revises a scored list of insights. It
recalls near tasks, their links and the insights.

After Zhang et al. (arXiv 2506.07398). This is our own version, and differs:
- It serves one agent, so there is no graph of agents' messages and no memory for each role.
- Tasks are linked by their embeddings alone.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "State the task in the text, and the few steps or facts that decided how it went."
INSTRUCTION_QUERY = "State the task that is to be done."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "pick key steps and revise insights"
LIMITS = {"read_chars": 5_000}
LINK_DISTANCE = 0.9
REVISE_EVERY = 3
REVISE = """Below are insights with their scores, and the latest tasks. Say which insights these
tasks support, which they contradict, and what general insight is missing. Reply with JSON:
{{"changes": [{{"op": "support", "id": 0}}, {{"op": "contradict", "id": 1}}, {{"op": "add", "text": "..."}}]}}

Insights:
{insights}

Tasks:
{tasks}"""


@dataclass
class KnowledgeItem:
    task: str = field(default="", metadata={"description": "The task or topic, in one sentence"})
    key_steps: list[str] = field(default_factory=list, metadata={"description": "The steps or facts that mattered"})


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
        self.index = toolkit.chroma.get_or_create_collection("tasks")
        self.tasks: list[str] = []
        self.links: list[list[int]] = []
        self.insights: dict[str, int] = {}

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        task, key = item.task or raw_text[:400], len(self.tasks)
        found = self.index.query(query_texts=[task], n_results=3, include=["distances"])
        self.links.append(
            [int(i) for i, far in zip(found["ids"][0], found["distances"][0], strict=True) if far < LINK_DISTANCE]
        )
        for other in self.links[key]:
            self.links[other].append(key)
        self.tasks.append(
            dated(self.toolkit, f"{task} ({self.toolkit.episode.outcome or 'no outcome'}): {'; '.join(item.key_steps)}")
        )
        self.index.add(ids=[str(key)], documents=[task])
        if len(self.tasks) % REVISE_EVERY == 0:
            self.revise()

    def revise(self) -> None:
        texts = list(self.insights)
        listed = "\n".join(f"{i}: {text} ({self.insights[text]})" for i, text in enumerate(texts))
        changes = ask(
            self.toolkit, REVISE.format(insights=listed, tasks="\n".join(self.tasks[-REVISE_EVERY:])), "changes", list
        )
        for change in (each for each in changes or [] if isinstance(each, dict)):
            if change.get("op") == "add" and change.get("text"):
                self.insights[str(change["text"])] = 2
            elif change.get("op") in ("support", "contradict") and change.get("id") in range(len(texts)):
                self.insights[texts[int(change["id"])]] += 1 if change["op"] == "support" else -1
        ranked = sorted(self.insights.items(), key=lambda pair: -pair[1])
        self.insights = {text: score for text, score in ranked[:20] if score > 0}

    def read(self, query: Query) -> str:
        near = nearest(self.index, query.text, 2)
        chosen = list(dict.fromkeys([*near, *(other for key in near for other in self.links[key])]))[:6]
        return "\n".join(
            ["Insights:", *list(self.insights)[:8], "", "Related tasks:", *(self.tasks[key] for key in chosen)]
        )
