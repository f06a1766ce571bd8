"""The one way to call a model: stored reply, rate limit, cap check, retry and ledger."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Generic, NoReturn, TypeVar

from .calls import room, streaks
from .calls.backoff import Backoff
from .calls.call_store import CallStore, Superseded
from .calls.structured import schema_instruction
from .calls.throttle import Throttle
from .chat import Backend, Message, Reply, Request, Usage
from .errors import (
    Cut,
    CutWhileReasoning,
    ModelError,
    NoRoom,
    OverAllowance,
    PromptCut,
    Rejected,
    RequestFault,
    Transient,
    Unavailable,
    Unreadable,
    Withheld,
)
from .text import shorten

T = TypeVar("T")

EMPTY_ATTEMPTS = 4
ROUNDS = 2  # each is the request, then a correction
TEMPLATE_TOKENS = 256  # what a server's chat template may add, a default system prompt included
MESSAGE_TOKENS = 16
HARMLESS = (Message("user", "Reply with the one word: ready"),)


class Door:
    def __init__(self, backend: Backend, store: CallStore, throttle: Throttle, patience: float = 60.0) -> None:
        self.backend = backend
        self.store = store
        self.throttle = throttle
        self.patience = patience

    def ask(self, request: Request) -> Reply:
        return self.ask_for(request, str)[1]

    def ask_for(self, request: Request, parse: Callable[[str], T]) -> tuple[T, Reply]:
        """`parse` raises ValueError with the reason, which the model is told."""
        backoff = Backoff(self.throttle, self.patience)
        key = self.key_of(request)
        with _alone(key):
            while True:
                if (stored := self.store.find(key, request)) is None:
                    with suppress(Superseded):
                        return self._obtain(
                            _Call(self.backend, self.store, backoff, self.throttle.streaks, key, request, parse)
                        )
                    continue
                self.throttle.streaks.answered(request.stage)
                with suppress(ValueError):
                    return parse(stored.text), replace(stored, key=key, replayed=True)
                key = _digest(key)  # kept for a laxer parser; ours needs a place of its own to be replayed from

    def _obtain(self, call: "_Call[T]") -> tuple[T, Reply]:
        try:
            obtained = call.obtain()
        except Rejected as refusal:
            investigates = call.request.tools and call.request.stage != "answer"
            if self.backend.max_tokens and not investigates:  # embedders and reflectors have their own fallbacks
                self._check_blame(call, refusal)
            raise
        self.throttle.streaks.answered(call.request.stage)
        return obtained

    def _check_blame(self, call: "_Call[T]", refusal: Rejected) -> None:
        """The net for wordings that we do not know: a refusal that other requests get too is no fault of this one."""
        if call.refuses_anything(refusal):
            raise Unavailable(f"{refusal} (even a one-line request gets this refusal)") from None
        stage = call.request.stage
        # A program writes the whole of its own requests, so it can get all of them wrong.
        if stage == "toolkit" or isinstance(refusal, OverAllowance):
            return
        if self.throttle.streaks.refused(stage, call.key, refusal) >= streaks.MANY:
            raise Unavailable(f"{refusal} ({streaks.MANY} different requests in a row got this refusal)") from None

    def key_of(self, request: Request) -> str:
        messages = [message.to_json() for message in request.messages]
        temperature = None if request.temperature is None else float(request.temperature)
        asked = [request.repeat, messages, request.schema, temperature, request.max_tokens]
        tools = map(astuple, request.tools)
        return _digest(json.dumps([self.store.namespace, self.backend.identity, *asked, *tools]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


_in_flight: dict[str, Future[None]] = {}


@contextmanager
def _alone(key: str) -> Iterator[None]:
    """Wait for an identical request, and share a fault of the request itself. Its caller's cap or pause is not ours."""
    ours: Future[None] = Future()
    while (theirs := _in_flight.setdefault(key, ours)) is not ours:
        theirs.result()
    fault = None
    try:
        yield
    except RequestFault as error:
        fault = error
        raise
    finally:
        del _in_flight[key]
        if fault:
            ours.set_exception(fault)
        else:
            ours.set_result(None)


class _Empty(Unreadable):
    pass


class _Misshapen(Unreadable):
    def __init__(self, reason: str, text: str) -> None:
        super().__init__(f"The model's reply could not be read: {reason}")
        self.reason = reason
        self.text = text


@dataclass(frozen=True)
class _Call(Generic[T]):
    """All the attempts that one request takes."""

    backend: Backend
    store: CallStore
    backoff: Backoff
    turns: streaks.Streaks
    key: str
    request: Request
    parse: Callable[[str], T]

    def obtain(self) -> tuple[T, Reply]:
        try:
            for _ in range(ROUNDS - 1):
                with suppress(_Misshapen):
                    return self._round()
            return self._round()
        except (_Empty, _Misshapen) as error:
            raise Unreadable(str(error)) from None

    def refuses_anything(self, refusal: Rejected) -> bool:
        """The reply is paid for like any other, and not stored."""
        try:
            replace(self, parse=_unwanted)._with_room(Request(HARMLESS, self.request.stage), more=False)
        except RequestFault as fault:
            return streaks.wording(fault) == streaks.wording(refusal)
        return False

    def _round(self) -> tuple[T, Reply]:
        try:
            return self._insist(self.request)
        except _Misshapen as error:
            return self._insist(_corrected(self.request, error))

    def _insist(self, sent: Request) -> tuple[T, Reply]:
        for _ in range(EMPTY_ATTEMPTS - 1):
            with suppress(_Empty):
                return self._with_room(sent)
        return self._with_room(sent)

    def _with_room(self, sent: Request, *, more: bool = True) -> tuple[T, Reply]:
        """The limit that is sent is no part of the key, since a reply is stored only when it is whole."""
        limit = sent.max_tokens or getattr(self.backend, "first_limit", self.backend.max_tokens)
        more, cuts = more and not sent.max_tokens, list[Cut]()
        with ExitStack() as turn:
            while True:
                try:
                    return self.backoff.retry(partial(self._attempt, replace(sent, max_tokens=limit)))
                except NoRoom as refusal:
                    if cuts:
                        raise cuts[-1] from None
                    limit = refusal.limit
                except Cut as cut:
                    higher = room.next_limit(limit, len(cuts), reasoning=isinstance(cut, CutWhileReasoning))
                    if not (more and higher):
                        raise
                    if isinstance(cut, CutWhileReasoning) and not cuts:
                        turn.enter_context(self.turns.climbing(sent.stage))
                    limit = higher
                    cuts.append(cut)

    def _attempt(self, sent: Request) -> tuple[T, Reply]:
        ticket = reply = None
        try:
            with self.backoff.slot():
                ticket = self.store.reserve(self.key, self.request, _worst(sent))
                reply = replace(self.backend.send(sent), key=self.key)
            value = self._read(reply, sent.max_tokens or 0)
        except BaseException as error:
            if ticket is not None:
                self._settle_failure(ticket, reply, error)
            raise
        kept = self.store.settle(ticket, self.key, self.request, reply, keep=True) or reply
        if kept.text != reply.text:
            try:
                value = self.parse(kept.text)
            except ValueError:
                kept = reply
        return value, replace(kept, key=self.key, replayed=False)

    def _read(self, reply: Reply, limit: int) -> T:
        thinking = reply.usage.reasoning_tokens
        spent = f", with {thinking:,} tokens spent on reasoning" if thinking else ""
        if reply.cut:
            said = f"The reply was cut at {limit:,} tokens{spent}."
            if room.went_to_reasoning(reply):
                raise CutWhileReasoning(
                    f"{said} Lower the reasoning effort{', or raise the output limit' * (limit < room.MOST_TOKENS)}."
                )
            raise Cut(f"{said} Raise the output limit.")
        if not (reply.text.strip() or reply.tool_calls):
            raise _Empty(f"The model's reply was empty{spent}.")
        try:
            return self.parse(reply.text)
        except ValueError as error:
            if reply.prompt_cut:  # a correction would only make the prompt longer
                raise PromptCut(reply) from None
            raise _Misshapen(str(error), reply.text) from None

    def _settle_failure(self, ticket: int, reply: Reply | None, error: BaseException) -> None:
        if isinstance(error, Withheld):
            reply = error.reply
        unforeseen = reply is None and not isinstance(error, ModelError)
        maybe_billed = error.maybe_billed if isinstance(error, Transient) else unforeseen
        words = str(error) if isinstance(error, ModelError) else type(error).__name__
        self.store.settle(ticket, self.key, self.request, reply, keep=False, error=words, maybe_billed=maybe_billed)


def _unwanted(text: str) -> NoReturn:
    raise ValueError("it was only a test")


def _corrected(request: Request, error: _Misshapen) -> Request:
    remedy = schema_instruction(request.schema) if request.schema else "Reply again, in the form that was asked for."
    correction = f"That reply could not be used: {shorten(error.reason, 2_000)}\n\n{remedy}"
    exchange = Message("assistant", shorten(error.text, 20_000)), Message("user", correction)
    return replace(request, messages=(*request.messages, *exchange))


def _worst(request: Request) -> Usage:
    """No token is shorter than a byte. The schema may be sent twice: as the format, and in the prompt.

    A provider may write the whole prompt to its cache, unasked.
    """
    texts = [message.content for message in request.messages]
    texts += map(repr, [*request.tools, *(call for message in request.messages for call in message.tool_calls)])
    texts += [schema_instruction(request.schema)] * 2 if request.schema else []
    tokens = sum(len(text.encode(errors="replace")) + MESSAGE_TOKENS for text in texts) + TEMPLATE_TOKENS
    return Usage(tokens, request.max_tokens or 0, cache_write_tokens=tokens)
