"""The reflector that is a language model with tools."""

from collections.abc import Callable
from dataclasses import replace

from evolution.reflectors.base import Tools
from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.brief_text import invitation
from evolution.reflectors.model import ModelReflector, read_proposal
from mstar_runtime.chat import Message, Request
from mstar_runtime.door import Door
from mstar_runtime.errors import Rejected, TooLong

SPENT = "No step is left. Reply now with your diagnosis, title and patch."
REMINDERS = 2
ROOM_FOR_A_STEP = 20_000  # characters


class InvestigatingReflector:
    """A model that uses tools before it proposes.

    It falls back on a single call if the endpoint takes no tools or cuts the prompt, or if the steps lead to no patch.
    """

    def __init__(
        self, door: Door, steps: int, context_tokens: int | None = None, note: Callable[[str], object] = str
    ) -> None:
        self._door, self._steps, self._note = door, steps, note
        self._single = ModelReflector(door, context_tokens)

    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal:
        text = self._single.fitted(brief)
        if tools and len(text) + 2 * ROOM_FOR_A_STEP < self._single.room:
            try:
                if proposal := self._investigate(f"{text}\n\n{invitation(self._steps)}", tools):
                    return proposal
            except (Rejected, TooLong) as refusal:
                self._note(f"The reflector's endpoint refused a call with tools, so it gets the brief alone. {refusal}")
        return self._single.propose(brief)

    def _investigate(self, text: str, tools: Tools) -> Proposal | None:
        """Let the model use tools until it proposes. Return None if its prompt is cut or its reminders run out."""
        request = Request((Message("user", text),), stage="reflect", tools=tools.offered)
        left, reminders = self._steps, 0
        while reminders <= REMINDERS:
            reply = self._door.ask(request)
            if reply.prompt_cut:
                self._single.heed(reply)
                return None
            turns = [reply.message]
            if not reply.tool_calls:
                try:
                    return read_proposal(reply.text)
                except ValueError as error:
                    reminder = f"That reply could not be used: {error}. Reply in the form asked for."
                    turns.append(Message("user", reminder))
            if not (left and reply.tool_calls):
                reminders += 1
            for number, call in enumerate(reply.tool_calls):
                result = tools.use(call, f"{reply.key} {number}") if left else SPENT
                left = max(0, left - 1) if self._has_room([*request.messages, *turns], result) else 0
                note = "" if result == SPENT else f"\n\n({f'{left} steps left.' if left else SPENT})"
                turns.append(Message("tool", result + note, tool_call_id=call.id))
            request = replace(request, messages=(*request.messages, *turns))
        return None

    def _has_room(self, messages: list[Message], result: str) -> bool:
        used = sum(
            len(each.original) or len(each.content) + sum(len(call.arguments) for call in each.tool_calls)
            for each in messages
        )
        return used + len(result) + ROOM_FOR_A_STEP < self._single.room
