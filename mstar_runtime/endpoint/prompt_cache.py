"""Has a provider cache only the start of a prompt that repeats, where writing to its cache costs extra."""

import hashlib
import json
import re
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

CHARGES_FOR_WRITES = re.compile(r"(^|/)gpt-(5\.([6-9]|\d\d)|[6-9])", re.IGNORECASE)
LEAST_CHARS = 4_096  # about the 1,024 tokens below which nothing is cached
REMEMBERED = 20_000


class _Prefix(NamedTuple):
    message: int
    end: int  # in that message's text
    digest: bytes


class PromptCache:
    """Remembers, as digests, how recent prompts to one model began."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._marked = OrderedDict[bytes, bool]()  # for each prefix that was sent, whether it was marked for caching

    def mark(self, body: dict[str, Any], *, continues: bool) -> dict[str, Any]:
        """Return the body with its cache breakpoints. A prompt that `continues` in the next call is cached whole."""
        field, kind = ("messages", "text") if "messages" in body else ("input", "input_text")
        messages, chosen = list(body[field]), self._choose(list(_prefixes(body, field)))
        for number in {prefix.message for prefix in chosen}:
            ends = sorted(prefix.end for prefix in chosen if prefix.message == number)
            messages[number] = messages[number] | {"content": _parts(messages[number]["content"], ends, kind)}
        options = {} if continues else {"prompt_cache_options": {"mode": "explicit"}}
        return options | body | {field: messages}

    def _choose(self, prefixes: list[_Prefix]) -> set[_Prefix]:
        """Choose the longest prefix that is cached, to read it, and the longest that was sent before, to write it."""
        with self._lock:
            repeated = [prefix for prefix in prefixes if prefix.digest in self._marked]
            cached = [prefix for prefix in repeated if self._marked[prefix.digest]]
            chosen = {*cached[-1:], *repeated[-1:]}
            for prefix in prefixes:
                self._marked[prefix.digest] = self._marked.pop(prefix.digest, False) or prefix in chosen
            while len(self._marked) > REMEMBERED:
                self._marked.popitem(last=False)
        return chosen


def _prefixes(body: dict[str, Any], field: str) -> Iterator[_Prefix]:
    """Yield the prefixes that could be cached: those that end with a paragraph of a system or user message."""
    before = json.dumps([body.get(name) for name in ("tools", "response_format", "text")])
    digest, chars = hashlib.sha256(before.encode()), len(before)
    for number, message in enumerate(body[field]):
        if message.get("role") not in ("system", "user"):
            digest.update(json.dumps(message).encode())
            chars += len(json.dumps(message))
            continue
        digest.update(f"\0{message['role']}".encode())
        for paragraph in re.finditer(r".+?(\n\n+|\Z)", message["content"], re.DOTALL):
            digest.update(paragraph[0].encode())
            chars += len(paragraph[0])
            if chars >= LEAST_CHARS:
                yield _Prefix(number, paragraph.end(), digest.digest())


def _parts(text: str, ends: list[int], kind: str) -> list[dict[str, Any]]:
    """Split a text into parts that together read the same, with a breakpoint at each of `ends`."""
    marked = [
        {"type": kind, "text": text[start:end], "prompt_cache_breakpoint": {"mode": "explicit"}}
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    rest = text[ends[-1] :]
    return [*marked, {"type": kind, "text": rest}] if rest else marked
