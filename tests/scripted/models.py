"""A scripted agent, judge and reflector, with data and a program for them. Their scores say nothing of quality."""

import json
import random
import re
from collections.abc import Callable

from tests.scripted import drafter
from tests.scripted.server import Call

THINGS = ("kettle", "ladder", "violin", "anchor", "lantern", "compass", "barrel", "saddle", "mirror", "hammock")
PLACES = ("attic", "cellar", "garage", "pantry", "shed", "loft", "porch", "study", "barn", "hall")

NOTES = '''"""Notes"""

from dataclasses import dataclass

INSTRUCTION_KNOWLEDGE_ITEM = "Note the fact."
INSTRUCTION_QUERY = "Say what to look up."
INSTRUCTION_RESPONSE = "Answer briefly."
ALWAYS_ON_KNOWLEDGE = ""
KEEP = 3


@dataclass
class KnowledgeItem:
    fact: str


@dataclass
class Query:
    text: str


class KnowledgeBase:
    def __init__(self, toolkit):
        self.toolkit = toolkit
        self.notes = []

    def write(self, item, raw_text):
        self.notes.append(item.fact)

    def read(self, query):
        self.toolkit.logger.debug(query.text)
        return "\\n".join(self.notes[-KEEP:])
'''

# It uses neither its item nor its query, so a case costs one call.
LEAN = NOTES.replace("item.fact", "raw_text").replace("        self.toolkit.logger.debug(query.text)\n", "")


def rows(scopes: int = 6, facts: int = 10) -> list[dict]:
    """Each fact has one question, so a memory that keeps the last k scores k in `facts`."""
    made = []
    for scope in range(scopes):
        draw = random.Random(scope)
        for number in range(facts):
            thing, place = f"{THINGS[number % 10]}{scope}x{number}", f"{draw.choice(PLACES)}{scope}"
            made.append(
                {
                    "scope": f"house{scope}",
                    "id": f"e{number}",
                    "time": f"2026-{1 + number // 28 % 12:02}-{1 + number % 28:02}",
                    "text": f"The {thing} is in the {place}.",
                }
            )
            made.append(
                {
                    "scope": f"house{scope}",
                    "question": f"Where is the {thing}?",
                    "answer": place,
                    "evidence": [f"e{number}"],
                    "category": "odd" if number % 2 else "even",
                }
            )
    return made


def jsonl(records: list[dict]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def replacing(old: str, new: str, title: str = "Change it", diagnosis: str = "Old notes are dropped.") -> str:
    return f"Diagnosis: {diagnosis}\nTitle: {title}\n\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def keep_more(brief: str) -> str:
    """A patch that depends on the brief alone, so that a run repeats."""
    generation = int(re.search(r"for generation (\d+)", brief)[1]) + 20 * brief.count("# Your attempt")
    found = re.search(r"^(KEEP|TOP_K|NOTE_CHARS|SOURCE_CHARS|SHORTLIST) = \d.*$", brief, re.MULTILINE)
    value = {"KEEP": 3, "TOP_K": 5, "NOTE_CHARS": 500, "SOURCE_CHARS": 30_000, "SHORTLIST": 25}[found[1]] + generation
    return replacing(found[0], f"{found[1]} = {value}", f"Keep {value}")


def between(text: str, tag: str) -> str:
    found = re.search(rf"<{tag}[^>]*>\n(.*?)\n</{tag}>", text, re.DOTALL)
    return found[1] if found else ""


class ScriptedModels:
    def __init__(self) -> None:
        self.reflect: Callable[[str], str] = keep_more
        self.toolkit: Callable[[str], str] = lambda prompt: "A summary."
        self.answer: Callable[[Call], str] = read_off

    def __call__(self, call: Call) -> str:
        text = call.text
        if "# Your reply" in text:
            return self.reflect(text)
        if "## New Messages" in text:  # the real Mem0 extracts
            said = text.rpartition("## New Messages")[2].partition("\n##")[0]
            return json.dumps({"memory": [{"text": fact} for fact in re.findall(r"\b[A-Z][\w ,]{10,}\.", said)]})
        if (drafted := drafter.reply(call)) is not None:
            return json.dumps(drafted)
        if call.schema:
            return json.dumps({name: _value(name, kind, text) for name, kind in call.schema["properties"].items()})
        if "<memory>" in text:
            return self.answer(call)
        if names := re.findall(r"^- (\w+) \(", text, re.MULTILINE):  # the endpoint is playing one that ignores schemas
            return json.dumps({name: _value(name, {"type": "string"}, text) for name in names})
        return self.toolkit(text)


def read_off(call: Call) -> str:
    """The last word of the line that shares most with the question."""
    wanted = set(re.findall(r"\w{5,}", call.messages[-1]["content"].lower())) - {"where"}
    lines = [re.findall(r"\w+", line.lower()) for line in between(call.text, "memory").split("\n")]
    best = max(lines, key=lambda words: len(wanted & set(words)))
    return best[-1] if wanted & set(best) else "unknown"


def _value(name: str, kind: dict, prompt: str) -> object:
    source = between(prompt, "episode") or between(prompt, "request")
    given = between(prompt, "answer") or between(prompt, "reply")
    wanted = between(prompt, "reference") or between(prompt, "criterion") or between(prompt, "statement")
    if name == "matches":
        return list(range(1, between(prompt, "lines").count("\n") + 2))
    if name in ("correct", "met", "grade"):
        agrees = bool(set(re.findall(r"\w{4,}", given.lower())) & set(re.findall(r"\w{4,}", wanted.lower())))
        return float(agrees) if name == "grade" else agrees
    drafted = {
        "question": f"What is known of {source[:24]}?",
        "answer": source.rpartition(" ")[2],
        "quote": source[:200],
    }
    if kind["type"] == "array":
        return source.split("\n")[:30] if kind["items"]["type"] == "string" else []
    return {"integer": 5, "number": 0.5, "boolean": True}.get(str(kind["type"]), drafted.get(name, source[:400]))
