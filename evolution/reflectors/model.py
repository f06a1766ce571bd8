"""The reflector that is a language model."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from evolution.reflectors.base import Tools
from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.brief_text import SIZES, render
from mstar_runtime.calls.structured import parse_object
from mstar_runtime.chat import Message, Reply, Request
from mstar_runtime.door import Door
from mstar_runtime.errors import OverAllowance, PromptCut, TooLong

CONTEXT_TOKENS = 128_000
CODE_CHARS_A_TOKEN = 3  # code is denser than prose
_PATCH_START = re.compile(
    r"^(?:```|~~~|\s*<{5,9} ?(?:SEARCH|ORIGINAL)|\*\*\* Begin Patch|--- |diff --git|@@)", re.MULTILINE
)
_PATCH_SIGN = re.compile(
    r"^\s*<{5,9} ?(?:SEARCH|ORIGINAL)|^\*\*\* Begin Patch|^@@|^class KnowledgeBase\b", re.MULTILINE
)
_TITLE = re.compile(r"^[#*\s]*title[*\s]*(?::[*\s]*|\n\s*)(.+)$", re.IGNORECASE | re.MULTILINE)
_PATCH_END = re.compile(r"^(?:```|~~~|\s*>{5,9} ?(?:REPLACE|UPDATED)|\*\*\* End Patch).*$", re.MULTILINE)
_CODE_START = re.compile(r'^(?:import \w|from \S+ import |class \w|INSTRUCTION_|""")', re.MULTILINE)
_TAGGED = re.compile(r"^[-#* \t]*(parent|lesson|unlearn)[* \t]*:[* \t]*(.*)\n?", re.IGNORECASE | re.MULTILINE)


class ModelReflector:
    def __init__(self, door: Door, context_tokens: int | None = None) -> None:
        self._door = door
        self.room = CODE_CHARS_A_TOKEN * ((context_tokens or CONTEXT_TOKENS) - door.backend.max_tokens)
        self._warnings: tuple[str, ...] = ()

    def fitted(self, brief: Brief) -> str:
        texts = [render(brief, size) for size in SIZES]
        return next((text for text in texts if len(text) <= self.room), texts[-1])

    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal:
        *larger, smallest = (render(brief, size) for size in SIZES)
        for text in (text for text in larger if len(text) <= self.room):
            with suppress(TooLong, OverAllowance, PromptCut):
                proposal, reply = self._ask(text)
                if not reply.prompt_cut:
                    return self._warned(proposal, "The brief was shortened to fit.")
        proposal, reply = self._ask(smallest)
        outcome = "Even the shortest brief was cut." if reply.prompt_cut else "The brief was shortened to fit."
        return self._warned(proposal, outcome)

    def heed(self, reply: Reply) -> None:
        """Fit later briefs to what the server read, if it cut this reply's prompt."""
        if reply.prompt_cut:
            self.room = min(self.room, CODE_CHARS_A_TOKEN * reply.usage.input_tokens)
            self._warnings = reply.warnings

    def _ask(self, text: str) -> tuple[Proposal, Reply]:
        try:
            proposal, reply = self._door.ask_for(Request((Message("user", text),), stage="reflect"), read_proposal)
        except PromptCut as cut:
            self.heed(cut.reply)
            raise
        self.heed(reply)
        return proposal, reply

    def _warned(self, proposal: Proposal, outcome: str) -> Proposal:
        return replace(proposal, warnings=tuple(f"{warning} {outcome}" for warning in self._warnings))


def read_proposal(reply: str) -> Proposal:
    """Parse a reply. Raise ValueError if it holds no patch of any form.

    The lines for a parent and for lessons are taken out first, since a diagnosis may be shared and a lesson may not.
    """
    start = min((found.start() for each in (_PATCH_START, _CODE_START) if (found := each.search(reply))), default=0)
    end = max((found.end() for found in _PATCH_END.finditer(reply, start)), default=len(reply))
    before, patch, after = reply[:start], reply[start:end], reply[end:]
    tagged = defaultdict[str, list[str]](list)
    for tag, text in _TAGGED.findall(f"{before}\n{after}"):
        tagged[tag.lower()].append(text.strip())
    proposal = _read_patch(_TAGGED.sub("", before) + patch + _TAGGED.sub("", after))
    parent = tagged["parent"][-1].strip('*`". ') if tagged["parent"] else ""
    return replace(proposal, parent=parent, lessons=tuple(tagged["lesson"]), unlearned=tuple(tagged["unlearn"]))


def _read_patch(reply: str) -> Proposal:
    if not _PATCH_SIGN.search(reply):
        with suppress(ValueError):
            fields = parse_object(reply)
            if isinstance(patch := fields.get("patch"), str) and _PATCH_SIGN.search(patch):
                return Proposal(str(fields.get("title", "")), str(fields.get("diagnosis", "")), patch)
        raise ValueError("it holds no search/replace block and no whole program")
    start = _PATCH_START.search(reply)
    title = _TITLE.search(reply[: start.start()] if start else "")
    if start is None or (
        title is None and re.search(r"^(import|from|class|INSTRUCTION_)", reply[: start.start()], re.MULTILINE)
    ):
        return Proposal("", "", reply)
    prose = _TITLE.sub("", reply[: start.start()])
    diagnosis = re.sub(r"^[#*\s]*diagnosis[*\s]*:?[*\s]*", "", prose, flags=re.IGNORECASE)
    return Proposal(title[1].strip(' *`"') if title else "", diagnosis.strip(), reply[start.start() :])
