"""Puts a conversation's tool calls and results in the form that endpoints accept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from .chat import Message, ToolCall

NO_RESULT = "[no result was recorded]"


def paired(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Give each call an id of its own, and follow it with one result. A result that answers no call becomes text."""
    used_ids: set[str] = set()
    new_ids = (f"call{number:05}" for number in count(1))  # nine letters and digits, which is all that Mistral takes
    history: list[Message] = []
    for message, results in _exchanges(messages):
        if not message.tool_calls:
            history.append(message)
            continue
        calls = []
        for call in message.tool_calls:
            call_id = call.id
            while not call_id or call_id in used_ids:
                call_id = next(new_ids)
            used_ids.add(call_id)
            calls.append(replace(call, id=call_id, arguments=call.arguments or "{}"))
        texts, unmatched = _match_results(message.tool_calls, results)
        history.append(replace(message, tool_calls=tuple(calls)))
        history += (Message("tool", text, tool_call_id=call.id) for call, text in zip(calls, texts, strict=True))
        history += map(_as_text, unmatched)
    return tuple(history)


def _exchanges(messages: Iterable[Message]) -> Iterator[tuple[Message, list[Message]]]:
    """Yield each message with the results after it. Calls that are logged one after another become one message."""
    current: Message | None = None
    results: list[Message] = []
    for message in messages:
        if current and current.tool_calls and message.role == "tool":
            results.append(message)
        elif current and current.tool_calls and not results and message.role == "assistant":
            content = "\n".join(filter(None, [current.content, message.content]))
            current = Message("assistant", content, current.tool_calls + message.tool_calls)
        else:
            if current:
                yield current, results
            current = _as_text(message) if message.role == "tool" else message
            results = []
    if current:
        yield current, results


def _match_results(calls: Sequence[ToolCall], results: Sequence[Message]) -> tuple[list[str], list[Message]]:
    """Return each call's result text, and the results left over. Match by id, or in order where the log has none."""
    texts: dict[int, str] = {}
    unmatched = []
    for result in sorted(results, key=lambda each: not each.tool_call_id):
        fitting = (i for i, call in enumerate(calls) if not result.tool_call_id or call.id in ("", result.tool_call_id))
        index = next((i for i in fitting if i not in texts), None)
        if index is None:
            unmatched.append(result)
        else:
            texts[index] = result.content
    return [texts.get(index, NO_RESULT) for index in range(len(calls))], unmatched


def _as_text(result: Message) -> Message:
    return Message("assistant", f"tool: {result.content}".strip())
