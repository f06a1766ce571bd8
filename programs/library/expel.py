"""ExpeL

Compares successes with failures to add, edit or vote on rules. A rule starts at 2 and is dropped at 0. It recalls
all rules and the two nearest successes.

After Zhao et al. (arXiv 2308.10144). This is our own version, and differs:
- Rules are revised as episodes arrive, not in a pass at the end.
- An episode with no outcome counts as a success.
"""

import json
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "State the task that is to be done."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "compare attempts and revise rules"
LIMITS = {"read_chars": 8_000}
SUCCESSES_AT_ONCE = 4
REVISE = """{material}

Revise these general rules in that light, with at most four operations. A rule must hold beyond one task.
{rules}

Reply with JSON: {{"operations": [{{"op": "add", "text": "..."}}, {{"op": "edit", "id": 0, "text": "..."}},
{{"op": "upvote", "id": 1}}, {{"op": "downvote", "id": 2}}]}}"""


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


def task_of(text: str) -> str:
    """The line that states the task, or else the episode's start."""
    return next((line for line in text.splitlines() if "task" in line.lower()[:20]), text[:400])


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("successes")
        self.successes: list[str] = []
        self.failures: dict[str, str] = {}
        self.rules: list[dict[str, Any]] = []

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        task, text = task_of(raw_text), dated(self.toolkit, raw_text[:6_000])
        if self.toolkit.episode.outcome == "failure":
            self.failures[task] = text
            for key in nearest(self.index, task, 1):
                self.revise(f"A success:\n{self.successes[key]}\n\nA failure at a similar task:\n{text}")
            return
        self.index.add(ids=[str(len(self.successes))], documents=[task])
        self.successes.append(text)
        if task in self.failures:
            self.revise(f"A failure:\n{self.failures.pop(task)}\n\nA success at the same task:\n{text}")
        elif len(self.successes) % SUCCESSES_AT_ONCE == 0:
            self.revise("Some successes:\n" + "\n\n".join(self.successes[-SUCCESSES_AT_ONCE:]))

    def revise(self, material: str) -> None:
        listed = "\n".join(f"{i}: {rule['text']}" for i, rule in enumerate(self.rules))
        operations = ask(self.toolkit, REVISE.format(material=material, rules=listed), "operations", list) or []
        for each in (each for each in operations[:4] if isinstance(each, dict)):
            if each.get("op") == "add" and each.get("text"):
                self.rules.append({"text": str(each["text"]), "votes": 2})
            elif each.get("op") in ("edit", "upvote", "downvote") and each.get("id") in range(len(self.rules)):
                rule = self.rules[int(each["id"])]
                rule["votes"] += -1 if each["op"] == "downvote" else 1
                rule["text"] = str(each.get("text") or rule["text"]) if each["op"] == "edit" else rule["text"]
        self.rules = sorted((rule for rule in self.rules if rule["votes"] > 0), key=lambda rule: -rule["votes"])[:20]

    def read(self, query: Query) -> str:
        examples = [self.successes[key][:3_000] for key in nearest(self.index, query.text, 2)]
        return "\n".join(["Rules:", *(rule["text"] for rule in self.rules), "", "Successes:", *examples])
