"""The one way to call a model: stored reply, rate limit, cap check, retry and ledger."""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from typing import NoReturn, TypeVar

from .calls import streaks
from .calls.attempts import Attempts
from .calls.backoff import Backoff
from .calls.call_store import CallStore, Superseded
from .calls.throttle import IN_ORDER, Throttle
from .chat import Backend, Message, Reply, Request
from .errors import OverAllowance, Rejected, RequestFault, Unavailable

T = TypeVar("T")

HARMLESS = (Message("user", "Reply with the one word: ready"),)


class Door:
    def __init__(self, backend: Backend, store: CallStore, throttle: Throttle, patience: float = 60.0) -> None:
        self.backend = backend
        self.store = store
        self.throttle = throttle
        self.patience = patience
        self.turn = IN_ORDER

    def ask(self, request: Request) -> Reply:
        return self.ask_for(request, str)[1]

    def ask_for(self, request: Request, parse: Callable[[str], T]) -> tuple[T, Reply]:
        """Return the parsed reply, and the reply. `parse` raises ValueError with a reason, which the model is told."""
        backoff = Backoff(self.throttle, self.patience, self.turn)
        key = self.key_of(request)
        with _one_at_a_time(key):
            while True:
                if stored := self.store.find(key, request):
                    self.throttle.streaks.answered(request.stage)
                    try:
                        return parse(stored.text), replace(stored, key=key, replayed=True)
                    except ValueError:  # the stored reply fails this parser, so try under a derived key
                        key = _digest(key)
                        continue
                attempts = Attempts(self.backend, self.store, backoff, self.throttle.streaks, key, request, parse)
                with suppress(Superseded):
                    return self._send(attempts)

    def key_of(self, request: Request) -> str:
        messages = [message.to_json() for message in request.messages]
        temperature = None if request.temperature is None else float(request.temperature)
        asked = [request.repeat, messages, request.schema, temperature, request.max_tokens]
        tools = map(astuple, request.tools)
        return _digest(json.dumps([self.store.namespace, self.backend.identity, *asked, *tools]))

    def _send(self, attempts: Attempts[T]) -> tuple[T, Reply]:
        try:
            answered = attempts.send(attempts.request)
        except Rejected as refusal:
            self._check_for_outage(attempts, refusal)
            raise
        self.throttle.streaks.answered(attempts.request.stage)
        return answered

    def _check_for_outage(self, attempts: Attempts[T], refusal: Rejected) -> None:
        """Raise Unavailable if other requests get the same refusal, since it is then no fault of this one."""
        stage = attempts.request.stage
        investigates = attempts.request.tools and stage != "answer"
        if investigates or not self.backend.max_tokens:  # reflectors and embedders have their own fallbacks
            return
        try:
            replace(attempts, parse=_discard).send(Request(HARMLESS, stage), retry=False)
        except RequestFault as fault:
            if streaks.wording(fault) == streaks.wording(refusal):
                raise Unavailable(f"{refusal} (even a one-line request gets this refusal)") from None
        # A program writes the whole of its own requests, so it can get all of them wrong.
        if stage == "toolkit" or isinstance(refusal, OverAllowance):
            return
        if self.throttle.streaks.refused(stage, attempts.key, refusal) >= streaks.MANY:
            raise Unavailable(f"{refusal} ({streaks.MANY} different requests in a row got this refusal)") from None


def _discard(text: str) -> NoReturn:
    """Refuse any reply, so that it is paid for like any other, and not stored."""
    raise ValueError("it was only a test")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


_in_flight: dict[str, Future[None]] = {}


@contextmanager
def _one_at_a_time(key: str) -> Iterator[None]:
    """Wait for an identical request, and raise its RequestFault too. Its caller's cap or pause does not stop us."""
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
