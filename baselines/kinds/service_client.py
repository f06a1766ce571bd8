"""Sends requests to a memory service, tries again where that may help, and words what went wrong."""

import time
from collections.abc import Collection, Mapping
from http import HTTPStatus
from itertools import count
from typing import Any

from baselines.kinds.base import NeverReached
from mstar_runtime import http_client
from mstar_runtime.calls.backoff import Backoff
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.endpoint.redaction import redact
from mstar_runtime.errors import Transient, Unavailable, Unreachable
from mstar_runtime.text import clean, one_line, shorten

MAX_REPLY_BYTES = 4_000_000
CRASH_ATTEMPTS = 3  # at one request that gets a 500
MOST_CRASHES = 3  # so many requests in a row that never got past a 500 are an outage


class Declined(Exception):
    """The service will not take this one request, though it may take others."""


class Client:
    def __init__(self, address: str, token: str, timeout: float, patience: float) -> None:
        self.timeout = timeout
        self.seconds = 0.0  # of the last attempt
        self._address, self._token, self._patience = address, token, patience
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = http_client.open_client()
        self._throttle = Throttle(1)
        self._reached = False  # it may have stored something
        self._crashes = 0

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        route: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, str] | None = None,
        fine: Collection[int] = (),
        fine_again: Collection[int] = (),
    ) -> Any:
        """Return the reply's JSON or text. `fine` statuses are no failure, and nor are `fine_again` on a repeat."""
        backoff, attempts = Backoff(self._throttle, self._patience), count(1)

        def attempt() -> Any:
            number = next(attempts)
            with backoff.slot():
                started = time.monotonic()
                status, reply = self._exchange(method, route, body, query)
                self.seconds = time.monotonic() - started
                if 200 <= status < 300 or status in fine or (number > 1 and status in fine_again):
                    self._crashes = 0
                    return reply
                raise self._refusal(f"{method} {route}", status, reply, number)

        try:
            return backoff.retry(attempt)
        except Unavailable as error:
            raise error if self._reached else NeverReached(str(error)) from None

    def quote(self, said: object) -> str:
        return shorten(one_line(clean(redact(str(said)[:5_000], self._token))), 300)

    def _exchange(
        self, method: str, route: str, body: Mapping[str, Any] | None, query: Mapping[str, str] | None
    ) -> tuple[int, Any]:
        url, bounds = self._address + route, http_client.Bounds(self.timeout, MAX_REPLY_BYTES)
        response = http_client.request(
            method, url, bounds, client=self._http, headers=self._headers, query=query, body=body
        )
        if isinstance(response, http_client.Failure):
            self._reached |= response.kind not in ("invalid address", "no connection")
            raise self._no_reply(response)
        self._reached |= response.ok or response.status >= 500
        return response.status, response.json_or_text()

    def _no_reply(self, failure: http_client.Failure) -> Exception:
        match failure.kind:
            case "invalid address":
                return Unavailable(f"The memory service's address, {self._address}, is not valid.")
            case "no connection":
                error = Transient if self._reached else Unreachable
                words = f"Could not connect to the memory service at {self._address}: {self.quote(failure.detail)}."
                return error(f"{words} Check the address, and that it runs.")
            case "timed out":
                return Transient(f"The memory service did not answer within {self.timeout:g} s.")
            case "broken off":
                return Transient(f"The connection to the memory service broke: {self.quote(failure.detail)}")
            case "too large":
                return Unavailable(f"The memory service's reply is over {MAX_REPLY_BYTES:,} bytes.")

    def _refusal(self, request: str, status: int, reply: Any, attempt: int) -> Exception:
        words = f"The memory service answered {request} with {status}. {self.quote(_message(reply))}".strip()
        if not words.endswith((".", "!", "?")):
            words += "."
        if status == HTTPStatus.INTERNAL_SERVER_ERROR and attempt >= CRASH_ATTEMPTS:
            self._crashes += 1
            return Unavailable(words) if self._crashes >= MOST_CRASHES else Declined(words)
        if http_client.may_pass(status):
            return Transient(f"{words} Check that it runs.")
        if http_client.refuses_one_request(status) or status == HTTPStatus.CONFLICT:
            return Declined(words)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return Unavailable(f"{words} Check its token: on its page, or in MSTAR_MEMORY_TOKEN for a command.")
        if status < 400:
            return Unavailable(
                f"The memory service redirects {request}, and Mstar never follows. Give its own address."
            )
        return Unavailable(f"{words} Check the address, and that the service has this route.")


def _message(reply: Any) -> object:
    """Return the message in an error's reply, or nothing for a web page."""
    error = reply.get("error", reply) if isinstance(reply, dict) else reply
    said = error.get("message", error) if isinstance(error, dict) else error
    return "" if not said or str(said).lstrip().startswith("<") else said
