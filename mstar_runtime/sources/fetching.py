"""One request to a source, bounded in size and time. The library's exceptions stop here, since they hold the URL."""

import json
import logging
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from ..chat import Reply, Request, Usage
from ..errors import ModelError, Rejected, Transient, Unavailable, Unreachable
from .addresses import host_of, url_for
from .results import texts_in

if TYPE_CHECKING:
    import httpx2

SECONDS = 10.0
MAX_BYTES = 1_000_000
MOST_TEXTS, MAX_TEXT_CHARS = 50, 10_000
MOST_REDIRECTS = 3
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "mstar (memory lookups)"}


class _Unlogged(logging.Filter):
    """The library logs each URL at the level INFO, and a lookup's holds the query and perhaps a key."""

    def __init__(self) -> None:
        self.threads = set[int]()

    def filter(self, record: logging.LogRecord) -> bool:
        return threading.get_ident() not in self.threads


_unlogged = _Unlogged()
logging.getLogger("httpx2").addFilter(_unlogged)


@dataclass(frozen=True)
class Fetcher:
    """A door's back end. A request's one message is the query, and a reply's text is a JSON list."""

    name: str
    identity: str
    address: str = field(repr=False)  # empty once the source is removed
    max_tokens = 0

    def send(self, request: Request) -> Reply:
        if not self.address:
            raise Unavailable(f"The source {self.name} was removed. Start the work again with another source.")
        started = time.monotonic()
        found = texts_in(self._fetch(url_for(self.address, request.messages[0].content)), self.name)
        texts = [text[:MAX_TEXT_CHARS] for text in found[:MOST_TEXTS]]
        cut = f"Only the first {MOST_TEXTS} texts are kept, and {MAX_TEXT_CHARS:,} characters of each."
        usage = Usage(seconds=time.monotonic() - started, cost=0)
        return Reply(json.dumps(texts, ensure_ascii=False), usage, warnings=(cut,) * (texts != found))

    def _fetch(self, url: str) -> bytes:
        import httpx2

        deadline = time.monotonic() + SECONDS
        try:
            with _client() as client:
                return self._follow(client, httpx2.URL(url))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            words = f"Could not connect to the source {self.name} at {host_of(self.address)}."
            raise Unreachable(f"{words} Check the address, and that it runs.") from None
        except (httpx2.HTTPError, OSError, RuntimeError):  # the last, from a client that was closed for being late
            how = f"did not answer within {SECONDS:g} s" if time.monotonic() >= deadline else "broke off its answer"
            raise Transient(f"The source {self.name} {how}.") from None
        except (httpx2.InvalidURL, UnicodeError):
            raise Unavailable(f"The address of the source {self.name} is not valid.") from None

    def _follow(self, client: "httpx2.Client", url: "httpx2.URL") -> bytes:
        for _ in range(MOST_REDIRECTS + 1):
            with client.stream("GET", url) as response:
                if response.next_request is None:
                    return self._body(response)
                target = response.next_request.url
            if (target.scheme, target.host, target.port) != (url.scheme, url.host, url.port):
                raise Unavailable(
                    f"The source {self.name} redirects to another host, port or scheme, where Mstar never follows. "
                    "Give its own address."
                )
            url = target
        raise Unavailable(f"The source {self.name} keeps redirecting. Check its address.")

    def _body(self, response: "httpx2.Response") -> bytes:
        if not response.is_success:
            raise self._failure(response.status_code)
        data = bytearray()
        for chunk in response.iter_raw():
            data += chunk
            if len(data) > MAX_BYTES:
                raise Rejected(f"The reply of the source {self.name} is over {MAX_BYTES:,} bytes.")
        return bytes(data)

    def _failure(self, status: int) -> ModelError:
        words = f"The source {self.name} answered with the status {status}."
        if status >= 500 or status in (408, 425, 429):
            return Transient(words)
        return Rejected(words) if status in (400, 413, 414, 422, 431) else Unavailable(f"{words} Check its address.")


@contextmanager
def _client() -> Iterator["httpx2.Client"]:
    """It is closed when the time is up, since the library's own time-out starts again with every byte."""
    import httpx2

    with httpx2.Client(headers=_HEADERS, timeout=SECONDS, verify=certificates(), follow_redirects=False) as client:
        timer = threading.Timer(SECONDS, client.close)
        timer.daemon = True
        timer.start()
        _unlogged.threads.add(threading.get_ident())
        try:
            yield client
        finally:
            _unlogged.threads.discard(threading.get_ident())
            timer.cancel()


@cache
def certificates() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
