"""Fetches the texts that an outside source has for one query. No message holds the address, which may hold a key."""

import json
import os
import re
import time
from dataclasses import dataclass, field

from .. import http_client
from ..chat import Reply, Request, Usage
from ..errors import ModelError, RateLimited, Rejected, Transient, Unavailable, Unreachable
from .addresses import host_of, url_for
from .results import texts_in

SECONDS = 10.0
MAX_BYTES = 1_000_000
MOST_TEXTS, MAX_TEXT_CHARS = 50, 10_000
MOST_REDIRECTS = 3
_QUERY_TOO_LONG = (414, 431)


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
        found = self._fetch(url_for(self.address, request.messages[0].content))
        texts = [text[:MAX_TEXT_CHARS] for text in found[:MOST_TEXTS]]
        cut = f"Only the first {MOST_TEXTS} texts are kept, and {MAX_TEXT_CHARS:,} characters of each."
        usage = Usage(seconds=time.monotonic() - started, cost=0)
        return Reply(json.dumps(texts, ensure_ascii=False), usage, warnings=() if texts == found else (cut,))

    def _fetch(self, url: str) -> list[str]:
        bounds = http_client.Bounds(SECONDS, MAX_BYTES, connect_seconds=SECONDS, redirects=MOST_REDIRECTS)
        response = http_client.request("GET", url, bounds, headers={"User-Agent": _user_agent()})
        if isinstance(response, http_client.Failure):
            raise self._no_reply(response)
        try:
            if not response.ok:
                raise self._refusal(response.status)
            return texts_in(response.body, self.name)
        except Transient as failure:  # a wiki may ask us to wait under the status 200
            failure.retry_after = http_client.retry_after(response.headers)
            raise

    def _no_reply(self, failure: http_client.Failure) -> ModelError:
        match failure.kind:
            case "invalid address":
                return Unavailable(f"The address of the source {self.name} is not valid.")
            case "no connection":
                words = f"Could not connect to the source {self.name} at {host_of(self.address)}."
                return Unreachable(f"{words} Check the address, and that it runs.")
            case "timed out":
                return Transient(f"The source {self.name} did not answer within {SECONDS:g} s.")
            case "broken off":
                return Transient(f"The source {self.name} broke off its answer.")
            case "too large":
                return Rejected(f"The reply of the source {self.name} is over {MAX_BYTES:,} bytes.")

    def _refusal(self, status: int) -> ModelError:
        words = f"The source {self.name} answered with the status {status}."
        if status == 429:
            hint = "" if _contact() else " Some allow more requests if MSTAR_CONTACT holds your e-mail address."
            return RateLimited(words + hint)
        if http_client.may_pass(status):
            return Transient(words)
        if http_client.refuses_one_request(status) or status in _QUERY_TOO_LONG:
            return Rejected(words)
        if status < 400:
            return Unavailable(
                f"The source {self.name} keeps redirecting, or redirects to another host, port or scheme, "
                "where Mstar never follows. Give its own address."
            )
        return Unavailable(f"{words} Check its address.")


def _user_agent() -> str:
    return "; ".join(filter(None, ["mstar (memory lookups", _contact()])) + ")"


def _contact() -> str:
    contact = os.environ.get("MSTAR_CONTACT", "").strip()
    if not re.fullmatch(r"[ -~]{0,200}", contact):
        raise Unavailable("MSTAR_CONTACT must be an e-mail or web address: one line of up to 200 ASCII characters.")
    return contact
