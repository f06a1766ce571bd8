"""The one way to call a model: stored reply, rate limit, cap check, retry and ledger."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from typing import Generic, TypeVar

from .calls.backoff import Backoff
from .calls.call_store import CallStore, Superseded
from .calls.structured import schema_instruction
from .calls.throttle import Throttle
from .chat import Backend, Message, Reply, Request, Usage
from .errors import Cut, ModelError, RequestFault, Transient, Unreadable, Withheld
from .text import shorten

T = TypeVar("T")

EMPTY_ATTEMPTS = 4
ROUNDS = 2  # each is the request, then a correction
TEMPLATE_TOKENS = 256  # what a server's chat template may add, a default system prompt included
MESSAGE_TOKENS = 16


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
        key = self._key(request)
        with _alone(key):
            while True:
                if (stored := self.store.find(key, request)) is None:
                    with suppress(Superseded):
                        return _Call(self.backend, self.store, backoff, key, request, parse).obtain()
                    continue
                with suppress(ValueError):
                    return parse(stored.text), replace(stored, key=key, replayed=True)
                key = _digest(key)  # kept for a laxer parser; ours needs a place of its own to be replayed from

    def _key(self, request: Request) -> str:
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

    def _round(self) -> tuple[T, Reply]:
        try:
            return self._insist(self.request)
        except _Misshapen as error:
            return self._insist(_corrected(self.request, error))

    def _insist(self, sent: Request) -> tuple[T, Reply]:
        for _ in range(EMPTY_ATTEMPTS - 1):
            with suppress(_Empty):
                return self.backoff.retry(lambda: self._attempt(sent))
        return self.backoff.retry(lambda: self._attempt(sent))

    def _attempt(self, sent: Request) -> tuple[T, Reply]:
        ticket = reply = None
        try:
            with self.backoff.slot():
                ticket = self.store.reserve(self.key, self.request, _worst(sent, self._limit))
                reply = replace(self.backend.send(sent), key=self.key)
            value = self._read(reply)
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

    @property
    def _limit(self) -> int:
        return self.request.max_tokens or self.backend.max_tokens

    def _read(self, reply: Reply) -> T:
        thinking = reply.usage.reasoning_tokens
        spent = f", with {thinking:,} tokens spent on reasoning" if thinking else ""
        if reply.cut:
            raise Cut(f"The reply was cut at {self._limit:,} tokens{spent}. Raise the output limit.")
        if not (reply.text.strip() or reply.tool_calls):
            raise _Empty(f"The model's reply was empty{spent}.")
        try:
            return self.parse(reply.text)
        except ValueError as error:
            raise _Misshapen(str(error), reply.text) from None

    def _settle_failure(self, ticket: int, reply: Reply | None, error: BaseException) -> None:
        if isinstance(error, Withheld):
            reply = error.reply
        unforeseen = reply is None and not isinstance(error, ModelError)
        maybe_billed = error.maybe_billed if isinstance(error, Transient) else unforeseen
        words = str(error) if isinstance(error, ModelError) else type(error).__name__
        self.store.settle(ticket, self.key, self.request, reply, keep=False, error=words, maybe_billed=maybe_billed)


def _corrected(request: Request, error: _Misshapen) -> Request:
    remedy = schema_instruction(request.schema) if request.schema else "Reply again, in the form that was asked for."
    correction = f"That reply could not be used: {shorten(error.reason, 2_000)}\n\n{remedy}"
    exchange = Message("assistant", shorten(error.text, 20_000)), Message("user", correction)
    return replace(request, messages=(*request.messages, *exchange))


def _worst(request: Request, limit: int) -> Usage:
    """No token is shorter than a byte. The schema may be sent twice: as the format, and in the prompt."""
    texts = [message.content for message in request.messages]
    texts += map(repr, [*request.tools, *(call for message in request.messages for call in message.tool_calls)])
    texts += [schema_instruction(request.schema)] * 2 if request.schema else []
    tokens = sum(len(text.encode(errors="replace")) + MESSAGE_TOKENS for text in texts)
    return Usage(input_tokens=tokens + TEMPLATE_TOKENS, output_tokens=limit)
