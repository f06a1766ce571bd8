"""Dynamic Cheatsheet

After each episode the model rewrites one sheet of what is worth reusing. An unreadable reply keeps the old sheet.

After Suzgun et al. (arXiv 2504.07952). This is our own version, and differs:
- Only the cumulative variant is here, with no retrieval of earlier inputs.
- The sheet learns from episodes and practice attempts, never from scored cases.
"""

import re
from dataclasses import dataclass, field
from typing import Any

INSTRUCTION_KNOWLEDGE_ITEM = "Nothing needs to be noted."
INSTRUCTION_QUERY = "Nothing needs to be looked up."
INSTRUCTION_RESPONSE = ""
ALWAYS_ON_KNOWLEDGE = ""

NEEDS_CHAT_MODEL = "rewrite a long sheet"
LIMITS = {"read_chars": 6_000}
CURATE = """You keep a cheatsheet for an assistant: strategies that worked, mistakes to avoid, and facts worth reusing.
Rewrite it in the light of the episode. What you leave out is lost, so carry over all that is still useful, merge
repeats, and stay under 5,500 characters. Put the whole new sheet between <cheatsheet> and </cheatsheet>.

The sheet so far:
{sheet}

The episode (outcome: {outcome}):
{episode}"""


@dataclass
class KnowledgeItem:
    note: str = ""


@dataclass
class Query:
    text: str = field(metadata={"description": "What to search for"})


def dated(toolkit: Any, text: str) -> str:
    time = toolkit.episode.time
    return f"[{time.day} {time:%B %Y}] {text}" if time else text


class KnowledgeBase:
    def __init__(self, toolkit: Any) -> None:
        self.toolkit = toolkit
        self.sheet = ""

    def write(self, item: KnowledgeItem, raw_text: str) -> None:
        episode = dated(self.toolkit, raw_text[:20_000])
        prompt = CURATE.format(sheet=self.sheet, outcome=self.toolkit.episode.outcome or "none", episode=episode)
        reply = self.toolkit.llm_completion([{"role": "user", "content": prompt}])
        sheets = re.findall(r"<cheatsheet>(.*?)</cheatsheet>", reply, re.DOTALL)
        if sheets and sheets[-1].strip():
            self.sheet = sheets[-1].strip()
        else:
            self.toolkit.logger.debug(f"unreadable reply: {reply[:200]}")

    def read(self, query: Query) -> str:
        return self.sheet
