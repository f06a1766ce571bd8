"""ReasoningBank

Distils up to three titled lessons from each attempt, asking differently after a success and a failure. It recalls
the lessons of the nearest task.

After Ouyang et al. (arXiv 2509.25140). This is our own version, and differs:
- The outcome is the episode's own, not a model's judgement; with none, it counts as a success.
- There is no test-time scaling.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "State the task that is to be done."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "distil lessons"
AFTER_SUCCESS = (
    "This went well. Work out why, and state up to three strategies or facts that would carry over to similar tasks."
)
AFTER_FAILURE = (
    "This attempt failed. Work out where it went wrong, and state up to three lessons that would prevent that."
)
FORM = 'Reply with JSON: {"lessons": [{"title": "a few words", "content": "one to three sentences"}]}'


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


def task_of(text: str) -> str:
    """The line that states the task, or else the episode's start."""
    return next((line for line in text.splitlines() if "task" in line.lower()[:20]), text[:400])


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("tasks")
        self.lessons: list[str] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        request = AFTER_FAILURE if self.toolkit.episode.outcome == "failure" else AFTER_SUCCESS
        found = ask(self.toolkit, f"{raw_text[:20_000]}\n\n{request}\n{FORM}", "lessons", list) or []
        lessons = [
            f"{each.get('title', 'Lesson')}: {each['content']}"
            for each in found
            if isinstance(each, dict) and each.get("content")
        ]
        if lessons:
            self.index.add(ids=[str(len(self.lessons))], documents=[task_of(raw_text)])
            self.lessons.append("\n".join(lessons[:3]))

    def read(self, query: Query) -> str:
        return "".join(self.lessons[i] for i in nearest(self.index, query.text, 1))
