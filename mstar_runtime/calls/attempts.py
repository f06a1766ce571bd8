"""Sends one request until its reply can be used, and enters every attempt in the call store."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from ..chat import Backend, Message, Reply, Request, Usage
from ..errors import Cut, CutWhileReasoning, ModelError, NoRoom, PromptCut, Transient, Unreadable, Withheld
from ..text import shorten
from . import room
from .backoff import Backoff
from .call_store import CallStore
from .streaks import Streaks
from .structured import schema_instruction

T = TypeVar("T")

MOST_UNUSABLE = 4  # replies to one request that are empty or fail its parser
TEMPLATE_TOKENS = 256  # what a server's chat template may add, a default system prompt included
MESSAGE_TOKENS = 16


class _Unusable(Unreadable):
    """The reply was empty or failed the parser. `correction` holds the turns that tell the model why."""

    def __init__(self, message: str, correction: tuple[Message, ...] = ()) -> None:
        super().__init__(message)
        self.correction = correction


@dataclass(frozen=True)
class Attempts(Generic[T]):
    """The attempts at `request`. They are all entered under `key`, whatever is sent in them."""

    backend: Backend
    store: CallStore
    backoff: Backoff
    streaks: Streaks
    key: str
    request: Request
    parse: Callable[[str], T]

    def send(self, asked: Request, *, retry: bool = True) -> tuple[T, Reply]:
        """Return the parsed reply to `asked`, and the reply. Without `retry`, pay for one reply at most.

        A cut reply gets a higher output limit, an empty one is asked for again, and one that fails the parser gets a
        correction. The limit is no part of the key, since a reply is stored only when it is whole.
        """
        limit = asked.max_tokens or getattr(self.backend, "first_limit", self.backend.max_tokens)
        correction: tuple[Message, ...] = ()
        cuts: list[Cut] = []
        unusable = 0
        with ExitStack() as turn:
            while True:
                sent = replace(asked, messages=(*asked.messages, *correction), max_tokens=limit)
                try:
                    return self.backoff.retry(partial(self._attempt, sent))
                except NoRoom as refusal:
                    if cuts:
                        raise cuts[-1] from None
                    limit = refusal.limit
                except Cut as cut:
                    reasoning = isinstance(cut, CutWhileReasoning)
                    higher = room.next_limit(limit, len(cuts), reasoning=reasoning)
                    if asked.max_tokens or not retry or not higher:
                        raise
                    if reasoning and not cuts:
                        turn.enter_context(self.streaks.climbing(asked.stage))
                    limit = higher
                    cuts.append(cut)
                except _Unusable as error:
                    unusable += 1
                    if unusable == MOST_UNUSABLE or not retry:
                        raise Unreadable(str(error)) from None
                    # Where a correction did not help, start afresh.
                    correction = () if correction else error.correction

    def _attempt(self, sent: Request) -> tuple[T, Reply]:
        """Reserve, send, parse and settle once."""
        ticket = reply = None
        try:
            with self.backoff.slot():
                ticket = self.store.reserve(self.key, self.request, _worst_usage(sent))
                reply = replace(self.backend.send(sent), key=self.key)
            value = self._read(reply, sent)
        except BaseException as error:
            if ticket is not None:
                self._settle_failure(ticket, reply, error)
            raise
        kept = self.store.settle(ticket, self.key, self.request, reply, keep=True) or reply
        if kept.text != reply.text:  # another process stored its reply first
            try:
                value = self.parse(kept.text)
            except ValueError:
                kept = reply
        return value, replace(kept, key=self.key, replayed=False)

    def _read(self, reply: Reply, sent: Request) -> T:
        """Parse the reply, or raise what is wrong with it."""
        thinking = reply.usage.reasoning_tokens
        spent = f", with {thinking:,} tokens spent on reasoning" if thinking else ""
        if reply.cut:
            limit = sent.max_tokens or 0
            cause = f"The reply was cut at {limit:,} tokens{spent}."
            if not room.went_to_reasoning(reply):
                raise Cut(f"{cause} Raise the output limit.")
            or_raise = ", or raise the output limit" if limit < room.MOST_TOKENS else ""
            raise CutWhileReasoning(f"{cause} Lower the reasoning effort{or_raise}.")
        if not (reply.text.strip() or reply.tool_calls):
            raise _Unusable(f"The model's reply was empty{spent}.")
        try:
            return self.parse(reply.text)
        except ValueError as error:
            if reply.prompt_cut:  # a correction would only make the prompt longer
                raise PromptCut(reply) from None
            correction = _correction(sent, reply, str(error))
            raise _Unusable(f"The model's reply could not be read: {error}", correction) from None

    def _settle_failure(self, ticket: int, reply: Reply | None, error: BaseException) -> None:
        if isinstance(error, Withheld):
            reply = error.reply
        unforeseen = reply is None and not isinstance(error, ModelError)
        maybe_billed = error.maybe_billed if isinstance(error, Transient) else unforeseen
        self.store.settle(ticket, self.key, self.request, reply, keep=False, maybe_billed=maybe_billed)


def _correction(request: Request, reply: Reply, reason: str) -> tuple[Message, ...]:
    """Return the turns that show the model its reply, and say why that could not be used."""
    remedy = schema_instruction(request.schema) if request.schema else "Reply again, in the form that was asked for."
    complaint = f"That reply could not be used: {shorten(reason, 2_000)}\n\n{remedy}"
    return Message("assistant", shorten(reply.text, 20_000)), Message("user", complaint)


def _worst_usage(request: Request) -> Usage:
    """Return the most tokens that a request can use, given that no token is shorter than a byte."""
    texts = [message.original or message.content for message in request.messages]
    texts += [repr(tool) for tool in request.tools]
    texts += [repr(call) for message in request.messages for call in message.tool_calls]
    if request.schema:  # it may be sent twice: as the format, and in the prompt
        texts += [schema_instruction(request.schema)] * 2
    tokens = sum(len(text.encode(errors="replace")) + MESSAGE_TOKENS for text in texts) + TEMPLATE_TOKENS
    # A provider may write the whole prompt to its cache, unasked.
    return Usage(tokens, request.max_tokens or 0, cache_write_tokens=tokens)
