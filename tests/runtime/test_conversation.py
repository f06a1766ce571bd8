import json

import pytest

from mstar_runtime.conversation import transcript, turns_of

ASKED = {"role": "user", "content": [{"type": "text", "text": "Weather?"}, {"type": "image_url", "image_url": {}}]}
CALL = {"name": "forecast", "arguments": '{"city": "Malm\\u00f6"}'}
USE = {"type": "tool_use", "id": "1", "name": "forecast", "input": {"city": "Malmö"}}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "Sleet"}]}
PNG = "iVBORw0KGgo" + "Ab1+" * 30
ARGS = {"city": "Malmö"}
NAMED = {"toolCallId": "1", "toolName": "forecast"}
LANGCHAIN = {
    "Human": {"content": "Weather?"},
    "AI": {"content": [USE], "tool_calls": [{"id": "1", "name": "forecast", "args": ARGS}]},
    "Tool": {"content": "Sleet", "tool_call_id": "1"},
}
SHAPES = {
    "gemini": [
        {"parts": [{"text": "Weather?"}, {"inlineData": {"mimeType": "image/png", "data": PNG}}]},
        {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"functionCall": CALL}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "forecast", "response": "Sleet"}}]},
    ],
    "langchain's dumpd": [
        {"lc": 1, "type": "constructor", "id": ["langchain_core", f"{kind}Message"], "kwargs": fields}
        for kind, fields in LANGCHAIN.items()
    ],
    "langchain's dicts": [{"type": kind.lower(), "data": fields} for kind, fields in LANGCHAIN.items()],
    "vercel": [
        {"role": "user", "content": "Weather?", "parts": []},
        {"role": "assistant", "content": [{"type": "tool-call", **NAMED, "input": ARGS}]},
        {"role": "tool", "content": [{"type": "tool-result", **NAMED, "output": {"type": "text", "value": "Sleet"}}]},
    ],
    "vercel's pages": [
        {"role": "user", "content": "Weather?", "parts": [{"type": "text", "text": "Weather?"}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                {"type": "tool-forecast", "toolCallId": "1", "input": ARGS, "output": "Sleet"},
            ],
        },
    ],
    "a tool's name as the role": [
        ASKED,
        {"role": "assistant", "content": [USE]},
        {"role": "forecast", "content": "Sleet"},
    ],
    "chat": [
        {"role": "developer", "content": "Be brief."},
        ASKED,
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function", "function": CALL}]},
        {"role": "tool", "tool_call_id": "1", "content": "Sleet"},
    ],
    "older chat": [
        ASKED,
        {"role": "assistant", "function_call": CALL},
        {"role": "function", "name": "forecast", "content": "Sleet"},
    ],
    "responses": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "item", "call_id": "1", **CALL},
        {"type": "function_call_output", "call_id": "1", "output": "Sleet"},
    ],
    "anthropic": [
        ASKED,
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, USE]},
        {"role": "user", "content": [RESULT]},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_text(shape):
    assert transcript(turns_of(SHAPES[shape])) == (
        'user: Weather?\nassistant: [calls forecast {"city": "Malmö"}]\nforecast (tool): Sleet'
    )


def test_a_result_that_is_data_or_an_error_says_so():
    failed = {"type": "tool_result", "is_error": True, "content": {"code": 7}}
    assert transcript(turns_of([{"role": "user", "content": [failed]}])) == 'tool: [error] {"code": 7}'


@pytest.mark.parametrize("message", [{"content": "Hi"}, "Hi", {"role": "user", "utterance": "Hi"}])
def test_what_is_no_message_is_refused(message):
    with pytest.raises(ValueError, match="a message"):
        turns_of([message])


@pytest.mark.parametrize(
    "result",
    [
        f"Basket data:image/png;base64,{PNG}==",
        f"Basket {PNG}\n{'Ab1+' * 19}\nAb==",
        "Basket @@@langfuseMedia:type=image/png|id=x|source=bytes@@@",
        {"page": "Basket", "shot": PNG},
        json.dumps({"page": "Basket", "clip": {"mimeType": "audio/ogg", "data": "Ab1+"}}),
        json.dumps({"content": [{"type": "text", "text": "Basket"}, {"type": "image", "data": "Ab1+"}]}),
    ],
)
def test_media_is_left_out_however_it_is_encoded(result):
    left_out = []
    [turn] = turns_of([{"role": "tool", "content": result}], left_out)
    assert "Basket" in turn.text
    assert "Ab" not in turn.text
    assert [each.kind for each in left_out] == ["media"]


def test_a_result_that_only_describes_a_file_is_kept():
    listed = {"type": "file", "name": "notes.txt", "url": "https://example.com/notes.txt"}
    assert turns_of([{"role": "tool", "content": [listed]}])[0].text == json.dumps(listed)
