import pytest

from mstar_runtime.conversation import transcript, turns_of

ASKED = {"role": "user", "content": [{"type": "text", "text": "Weather?"}, {"type": "image_url", "image_url": {}}]}
CALL = {"name": "forecast", "arguments": '{"city": "Malm\\u00f6"}'}
USE = {"type": "tool_use", "id": "1", "name": "forecast", "input": {"city": "Malmö"}}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "Sleet"}]}
SHAPES = {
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


@pytest.mark.parametrize("message", [{"content": "Hi"}, "Hi"])
def test_what_is_no_message_is_refused(message):
    with pytest.raises(ValueError, match="a message"):
        turns_of([message])
