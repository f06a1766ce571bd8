"""Replies that were logged as they were streamed."""

import json

import pytest

from tests.formats.logs.written import read


def chunk(index=0, **delta):
    return {"object": "chat.completion.chunk", "choices": [{"index": index, "delta": delta}]}


def block(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


def as_events(chunks):
    return "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks) + "data: [DONE]\n"


def reply_in(response):
    record = {"user": "ann", "request": {"messages": [{"role": "user", "content": "Where?"}]}, "response": response}
    return read({"a.jsonl": [record]}).episodes[0].text.removeprefix("user: Where?\n")


CHAT = [
    chunk(role="assistant", content="I will "),
    chunk(1, content="Another choice"),
    chunk(content="look."),
    chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": "track", "arguments": '{"id"'}}]),
    chunk(tool_calls=[{"index": 0, "function": {"arguments": ": 4}"}}]),
    {"choices": [], "usage": {"total_tokens": 9}},
]
ANTHROPIC = [
    {"type": "message_start", "message": {"role": "assistant", "content": []}},
    block(0, thinking="Hidden"),
    block(1, text="I will "),
    block(1, text="look."),
    {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "id": "c", "name": "track"}},
    block(2, partial_json='{"id"'),
    block(2, partial_json=": 4}"),
]
OUTPUT = [
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "I will look."}]},
    {"type": "function_call", "call_id": "c", "name": "track", "arguments": '{"id": 4}'},
]
RESPONSES = [
    {"type": "response.output_text.delta", "delta": "I will "},
    {"type": "response.completed", "response": {"output": OUTPUT}},
]


@pytest.mark.parametrize("logged", [list, as_events])
@pytest.mark.parametrize("chunks", [CHAT, ANTHROPIC, RESPONSES])
def test_a_streamed_reply_is_stored_whole(chunks, logged):
    assert reply_in(logged(chunks)).replace("\nassistant: ", "\n") == 'assistant: I will look.\n[calls track {"id": 4}]'


def test_a_reply_that_only_resembles_a_stream_stays():
    assert reply_in('data: {"depot": "Ghent"}') == 'assistant: data: {"depot": "Ghent"}'
