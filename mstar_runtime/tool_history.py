"""A conversation's tool calls and results, in the form that endpoints accept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from .chat import Message, ToolCall

NO_RESULT = "[no result was recorded]"


def paired(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Each call has an id of its own, and is followed by one result. A result that answers no call becomes text."""
    taken: set[str] = set()
    fresh = (f"call{number:05}" for number in count(1))  # nine letters and digits, which is all that Mistral takes
    history: list[Message] = []
    for message, results in _exchanges(messages):
        if not message.tool_calls:
            history.append(message)
            continue
        calls = []
        for call in message.tool_calls:
            key = call.id
            while not key or key in taken:
                key = next(fresh)
            taken.add(key)
            calls.append(replace(call, id=key, arguments=call.arguments or "{}"))
        texts, strays = _matched(message.tool_calls, results)
        history.append(replace(message, tool_calls=tuple(calls)))
        history += (Message("tool", text, tool_call_id=call.id) for call, text in zip(calls, texts, strict=True))
        history += map(_as_text, strays)
    return tuple(history)


def _exchanges(messages: Iterable[Message]) -> Iterator[tuple[Message, list[Message]]]:
    """Each message, with the results after it. Calls that are logged one after another were made together."""
    current, results = None, list[Message]()
    for message in messages:
        calling = current is not None and bool(current.tool_calls)
        if calling and message.role == "tool":
            results.append(message)
        elif current and calling and not results and message.role == "assistant":
            content = "\n".join(filter(None, [current.content, message.content]))
            current = Message("assistant", content, current.tool_calls + message.tool_calls)
        else:
            if current:
                yield current, results
            current, results = _as_text(message) if message.role == "tool" else message, []
    if current:
        yield current, results


def _matched(calls: Sequence[ToolCall], results: Sequence[Message]) -> tuple[list[str], list[Message]]:
    """By id, and where a log has none, in order. With the results that are left over."""
    texts: dict[int, str] = {}
    strays = []
    for result in sorted(results, key=lambda each: not each.tool_call_id):
        fitting = (i for i, call in enumerate(calls) if not result.tool_call_id or call.id in ("", result.tool_call_id))
        index = next((i for i in fitting if i not in texts), None)
        if index is None:
            strays.append(result)
        else:
            texts[index] = result.content
    return [texts.get(index, NO_RESULT) for index in range(len(calls))], strays


def _as_text(result: Message) -> Message:
    return Message("assistant", f"tool: {result.content}".strip())
