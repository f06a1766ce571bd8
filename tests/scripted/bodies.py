"""The bodies of the scripted server's replies, in OpenAI's formats."""

import re
import zlib
from collections import Counter
from typing import Any

DIMENSIONS = 64


def chat_call(item: dict[str, Any]) -> dict[str, Any]:
    function = {"name": item["name"], "arguments": item["arguments"]}
    return {"id": item["call_id"], "type": "function", "function": function}


def tokens(text: str) -> int:
    return max(len(re.findall(r"\w+", text)), len(text) // 4, 1)


def _usage(counts: dict[str, int], sent: str, received: str) -> dict[str, Any]:
    return {
        f"{sent}_tokens": counts["input"],
        f"{received}_tokens": counts["output"],
        "total_tokens": counts["input"] + counts["output"],
        f"{sent}_tokens_details": {"cached_tokens": counts["cached"], "cache_write_tokens": counts.get("written", 0)},
        f"{received}_tokens_details": {"reasoning_tokens": counts["reasoning"]},
        **{name: counts[name] for name in ("cost", "cost_details", "is_byok") if name in counts},
    }


def completion(text: str | None, asked: list[dict[str, str]], finish: str, counts: dict[str, int]) -> dict[str, Any]:
    message = {"role": "assistant", "content": text} | ({"tool_calls": [*map(chat_call, asked)]} if asked else {})
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if asked and finish == "stop" else finish}
    return {"object": "chat.completion", "choices": [choice], "usage": _usage(counts, "prompt", "completion")}


def response(text: str | None, asked: list[dict[str, str]], finish: str, counts: dict[str, int]) -> dict[str, Any]:
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(finish)
    return {
        "object": "response",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": [{"type": "reasoning", "summary": []}, *([] if text is None else [message]), *asked],
        "usage": _usage(counts, "input", "output"),
    }


def embedding(text: str) -> list[float]:
    """A bag of words, so that texts which share words are near."""
    counts = Counter(zlib.crc32(word.encode()) % DIMENSIONS for word in re.findall(r"\w+", text.lower()) or [""])
    length = sum(count**2 for count in counts.values()) ** 0.5
    return [counts[index] / length for index in range(DIMENSIONS)]
