"""Requests to a memory service. The library's exceptions stop here, because they hold the token."""

import json
import time
from collections.abc import Collection, Mapping
from functools import partial
from http import HTTPStatus
from itertools import count
from typing import Any

import httpx2

from baselines.kinds.base import NeverReached
from mstar_runtime.calls.backoff import Backoff
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.endpoint.redaction import redact
from mstar_runtime.errors import Transient, Unavailable, Unreachable
from mstar_runtime.sources.fetching import certificates
from mstar_runtime.text import clean, one_line, shorten

MAX_REPLY_BYTES = 4_000_000
CONNECT_TIMEOUT = 5.0
CRASH_ATTEMPTS = 3  # at one request that gets a 500
MOST_CRASHES = 3  # so many requests in a row that never got past a 500 are an outage
_PASSING = (408, 425, 429)
_OF_ONE_REQUEST = (400, 409, 413, 422)


class Declined(Exception):
    """The service will not take this one request, though it may take others."""


class Client:
    def __init__(self, address: str, token: str, timeout: float, patience: float) -> None:
        self.timeout = timeout
        self.seconds = 0.0  # of the last attempt
        self._address, self._token, self._patience = address, token, patience
        headers = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "mstar"}
        self._http = httpx2.Client(
            headers=headers | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=httpx2.Timeout(timeout, connect=min(CONNECT_TIMEOUT, timeout)),
            follow_redirects=False,
            verify=certificates(),
        )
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
        """The reply's JSON, or its text. `fine` statuses are no failure, and nor are `fine_again` on a repeat."""
        backoff, attempts = Backoff(self._throttle, self._patience), count(1)
        exchange = partial(self._exchange, method, route, body, query)

        def attempt() -> Any:
            number = next(attempts)
            with backoff.slot():
                started = time.monotonic()
                status, reply = exchange()
                self.seconds = time.monotonic() - started
                if 200 <= status < 300 or status in fine or (number > 1 and status in fine_again):
                    self._crashes = 0
                    return reply
                raise self._failure(f"{method} {route}", status, reply, number)

        try:
            return backoff.retry(attempt)
        except Unavailable as error:
            raise error if self._reached else NeverReached(str(error)) from None

    def quote(self, said: object) -> str:
        return shorten(one_line(clean(redact(str(said)[:5_000], self._token))), 300)

    def _exchange(
        self, method: str, route: str, body: Mapping[str, Any] | None, query: Mapping[str, str] | None
    ) -> tuple[int, Any]:
        deadline, data = time.monotonic() + self.timeout, bytearray()
        try:
            with self._http.stream(method, self._address + route, json=body, params=query) as response:
                self._reached |= response.is_success or response.is_server_error
                for chunk in response.iter_raw():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise Unavailable(f"The memory service's reply is over {MAX_REPLY_BYTES:,} bytes.")
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("")
                return response.status_code, _decoded(bytes(data))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            words = f"Could not connect to the memory service at {self._address}: {self.quote(error)}."
            raise (Transient if self._reached else Unreachable)(
                f"{words} Check the address, and that it runs."
            ) from None
        except httpx2.TimeoutException:
            self._reached = True
            raise Transient(f"The memory service did not answer within {self.timeout:g} s.") from None
        except httpx2.HTTPError as error:
            self._reached = True
            raise Transient(f"The connection to the memory service broke: {self.quote(error)}") from None
        except (httpx2.InvalidURL, UnicodeError):
            raise Unavailable(f"The memory service's address, {self._address}, is not valid.") from None

    def _failure(self, request: str, status: int, reply: Any, attempt: int) -> Exception:
        words = f"The memory service answered {request} with {status}. {self.quote(_message(reply))}".strip()
        words += "." * (not words.endswith((".", "!", "?")))
        if status == HTTPStatus.INTERNAL_SERVER_ERROR and attempt >= CRASH_ATTEMPTS:
            self._crashes += 1
            return Unavailable(words) if self._crashes >= MOST_CRASHES else Declined(words)
        if status >= 500 or status in _PASSING:
            return Transient(f"{words} Check that it runs.")
        if status in _OF_ONE_REQUEST:
            return Declined(words)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return Unavailable(f"{words} Check its token: on its page, or in MSTAR_MEMORY_TOKEN for a command.")
        if status < 400:
            return Unavailable(
                f"The memory service redirects {request}, and Mstar never follows. Give its own address."
            )
        return Unavailable(f"{words} Check the address, and that the service has this route.")


def _decoded(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return data.decode(errors="replace")


def _message(reply: Any) -> object:
    """Of the protocol's error shape. A web page says nothing of use."""
    error = reply.get("error", reply) if isinstance(reply, dict) else reply
    said = error.get("message", error) if isinstance(error, dict) else error
    return "" if not said or str(said).lstrip().startswith("<") else said
