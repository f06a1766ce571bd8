"""Tiers and a prompt cache for the scripted server, by the rules that OpenAI documents for GPT-5.6 and later."""

import json
import threading

from tests.scripted.bodies import tokens
from tests.scripted.server import Call, Fault, error

LEAST_TOKENS = 1_024
FLEX_IS_FULL = error(429, "Resource unavailable. Please try again later.", "resource_unavailable")


class Billing:
    """Set as `server.fault`, it reports the tier that was asked for, and the cache's reads and writes."""

    def __init__(self, default_tier: str = "default") -> None:
        self._default_tier = default_tier
        self._cached: set[str] = set()
        self._lock = threading.Lock()

    def __call__(self, call: Call) -> Fault:
        if call.route in ("models", "embeddings"):
            return Fault()
        head = json.dumps([call.model, call.body.get("tools"), call.schema])
        marked, ends = _prefixes(call)
        implicit = call.body.get("prompt_cache_options", {}).get("mode") != "explicit"
        writes = [text for text in (*marked, *ends[-1:] * implicit) if tokens(text) >= LEAST_TOKENS]
        with self._lock:
            read = max((tokens(text) for text in (*marked, *ends * implicit) if head + text in self._cached), default=0)
            self._cached.update(head + text for text in writes)
        written = max(max(map(tokens, writes), default=0) - read, 0)
        return Fault(usage={"cached": read, "written": written}, tier=call.body.get("service_tier", self._default_tier))


def _prefixes(call: Call) -> tuple[list[str], list[str]]:
    """Return the prompt up to each breakpoint, and up to the end of each message."""
    marked, ends = [], []
    for sent, read in zip(call.body.get("messages") or call.body["input"], call.messages, strict=True):
        text = before = f"{ends[-1]}\n" if ends else ""
        for part in sent["content"] if isinstance(sent.get("content"), list) else ():
            text += part["text"]
            marked += [text] * ("prompt_cache_breakpoint" in part)
        ends.append(before + read["content"])
    return marked, ends
