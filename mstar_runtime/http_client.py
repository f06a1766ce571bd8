"""Sends every HTTP request that Mstar makes, within bounds on its time, its size and its redirects.

A request that gets no reply returns a `Failure`. The library's exceptions stop here, because they hold the request's
address and headers, and so its key. The library is imported on first use, which keeps commands quick to start.
"""

import json
import logging
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import httpx2

Progress = Callable[[int, int], None]  # the bytes that have arrived, and the size that was announced or 0

# The library logs each address, and ours may hold a query or a key. An application's own requests are still logged.
_this_thread = threading.local()
logging.getLogger("httpx2").addFilter(lambda record: not getattr(_this_thread, "sending", False))


@dataclass(frozen=True)
class Bounds:
    seconds: float  # for the whole exchange
    max_bytes: int  # of the reply's body; with 0 it is not read
    connect_seconds: float = 5.0
    silent_seconds: float | None = None  # the longest wait for the next bytes, where that is less than `seconds`
    redirects: int = 0  # one that is not followed is returned as the response
    other_origins: bool = False  # whether a redirect may lead to another host, port or scheme
    compressed: bool = False  # whether the reply may be; `max_bytes` then counts it unpacked


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json_or_text(self) -> Any:
        text = self.body.decode("utf-8-sig", errors="replace")
        try:
            return json.loads(text, strict=False)
        except (ValueError, RecursionError):
            return text


@dataclass(frozen=True)
class Failure:
    kind: Literal["invalid address", "no connection", "timed out", "broken off", "too large"]
    detail: str = ""  # in the library's words, so redact it before it is shown


def may_pass(status: int) -> bool:
    """Tell whether the same request may succeed later."""
    return status >= 500 or status in (408, 425, 429)


def refuses_one_request(status: int) -> bool:
    """Tell whether the server objects to this request's content, and so may take others."""
    return status in (400, 413, 422)


def retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds that a reply's headers ask us to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return 0.0


def open_client() -> "httpx2.Client":
    """Open a pool of connections, for a caller that sends many requests to one server."""
    import httpx2

    limits = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
    headers = {"Accept": "application/json", "User-Agent": "mstar"}
    return httpx2.Client(headers=headers, verify=_certificates(), limits=limits, follow_redirects=False)


def request(
    method: str,
    url: str,
    bounds: Bounds,
    *,
    client: "httpx2.Client | None" = None,
    headers: Mapping[str, str] | None = None,
    query: Mapping[str, str] | None = None,
    body: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Response | Failure:
    """Send one request, with `body` as JSON. Any status is a `Response`, and nothing is tried again."""
    import httpx2

    deadline = time.monotonic() + bounds.seconds
    timeout = httpx2.Timeout(
        bounds.silent_seconds or bounds.seconds, connect=min(bounds.connect_seconds, bounds.seconds)
    )
    headers = {"Accept-Encoding": "gzip" if bounds.compressed else "identity", **(headers or {})}
    _this_thread.sending = True
    try:
        with nullcontext(client) if client else _client_closed_after(bounds.seconds) as sender:
            first = sender.build_request(method, url, headers=headers, params=query, json=body, timeout=timeout)
            with _following_redirects(sender, first, bounds) as response:
                return _read(response, bounds, deadline, progress)
    except (httpx2.InvalidURL, UnicodeError):
        return Failure("invalid address")
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        return Failure("no connection", str(error) or type(error).__name__)
    except (httpx2.HTTPError, OSError, RuntimeError) as error:  # the last, from a client closed for being late
        if isinstance(error, httpx2.TimeoutException) or time.monotonic() >= deadline:
            return Failure("timed out")
        return Failure("broken off", str(error) or type(error).__name__)
    finally:
        _this_thread.sending = False


@contextmanager
def _client_closed_after(seconds: float) -> Iterator["httpx2.Client"]:
    """Close the client when the time is up, since the library's own time-out starts again with every byte."""
    with open_client() as client:
        timer = threading.Timer(seconds, client.close)
        timer.daemon = True
        timer.start()
        try:
            yield client
        finally:
            timer.cancel()


@contextmanager
def _following_redirects(
    client: "httpx2.Client", first: "httpx2.Request", bounds: Bounds
) -> Iterator["httpx2.Response"]:
    response = client.send(first, stream=True)
    try:
        for _ in range(bounds.redirects):
            following = response.next_request
            if not following or not (bounds.other_origins or _origin(following.url) == _origin(first.url)):
                break
            response.close()
            response = client.send(following, stream=True)
        yield response
    finally:
        response.close()


def _origin(url: "httpx2.URL") -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _read(
    response: "httpx2.Response", bounds: Bounds, deadline: float, progress: Progress | None
) -> Response | Failure:
    """Read the body. An overlong one is a failure, unless the status is an error, which says more."""
    data, length = bytearray(), response.headers.get("Content-Length", "")
    chunks = response.iter_bytes() if bounds.compressed else response.iter_raw()
    for chunk in chunks if bounds.max_bytes else ():
        data += chunk
        if len(data) > bounds.max_bytes:
            if response.is_success:
                return Failure("too large")
            break
        if time.monotonic() > deadline:
            return Failure("timed out")
        if progress and response.is_success:
            progress(len(data), int(length) if length.isdecimal() else 0)
    return Response(response.status_code, response.headers, bytes(data))


@cache
def _certificates() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
