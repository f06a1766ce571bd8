"""Lookup and search

Asks each granted source about the question, and shows what they say beside the nearest passages of its own memory.
With no source, it has its own memory alone. It calls no chat model, and sends a source only words of the question.
"""

import re
import textwrap
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Sum up the text in one sentence."
INSTRUCTION_QUERY = "Repeat the question."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""
VERBATIM_QUERY = True
LIMITS = {"read_calls": 8}

PASSAGE_CHARS = 450
QUERY_CHARS = 300  # the most that Wikipedia takes
CONTEXT_CHARS = 2_600
TOP_K = 5
OUTSIDE_SHARE = 0.6  # of the context, where its own memory could fill the rest
COMMON = re.compile(r"(?i)\b(an?|the|of|to|in|on|at|for|and|is|are|was|were|do|does|did|wh(at|en|ere|o|ich|y)|how)\b")


@dataclass
class KnowledgeItem:
    summary: str = field(default="", metadata={"description": "What the text is about"})


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


def keywords(question: str) -> str:
    return " ".join(re.findall(r"[^\s?!,;:\"]+", COMMON.sub(" ", question)))


def packed(texts: list[str], room: int) -> list[str]:
    """The first that fit, a line each. The very first is cut to fit."""
    lines: list[str] = []
    for text in texts:
        if len(text) >= room and lines:
            break
        lines.append(text[: max(room - 1, 0)])
        room -= len(lines[-1]) + 1
    return [line for line in lines if line]


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.index = toolkit.chroma.get_or_create_collection("passages")
        self.passages: list[tuple[str, str]] = []  # each after its episode's id

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        episode = self.toolkit.episode
        date = f"[{episode.time.day} {episode.time:%B %Y}] " if episode.time else ""
        if texts := textwrap.wrap(raw_text, PASSAGE_CHARS):
            self.index.add(ids=[str(len(self.passages) + i) for i in range(len(texts))], documents=texts)
            self.passages += [(episode.id, date + text) for text in texts]

    def read(self, query: Query) -> str:
        room = min(CONTEXT_CHARS, self.toolkit.limits.read_chars)
        own = self.nearest(query.text)
        spare = room - sum(len(text) + 1 for _, text in own)
        outside = packed(self.look_up(query.text[:QUERY_CHARS]), max(spare, int(room * OUTSIDE_SHARE)))
        remembered = packed([text for _, text in own], room - sum(len(line) + 1 for line in outside))
        for episode, _ in own[: len(remembered)]:
            self.toolkit.cite(episode)
        return "\n".join([*remembered, *outside])

    def nearest(self, question: str) -> list[tuple[str, str]]:
        if not self.passages:
            return []
        found = self.index.query(query_texts=[question], n_results=min(TOP_K, len(self.passages)))
        return [self.passages[int(key)] for key in found["ids"][0]]

    def look_up(self, question: str) -> list[str]:
        """Each source's best in turn. A wiki wants every word to match, so one that finds nothing gets keywords."""
        calls = self.toolkit.limits.read_calls
        found = {source: self.toolkit.lookup(source, question) for source in self.toolkit.sources[:calls]}
        for source in [source for source, texts in found.items() if not texts][: calls - len(found)]:
            found[source] = self.toolkit.lookup(source, keywords(question))
        labelled = ([f"[{source}] {text}" for text in texts[:TOP_K]] for source, texts in found.items())
        return [text for rank in zip_longest(*labelled) for text in rank if text]
