"""Faults that answer and refuse a tool loop as reasoning providers do, by their docs and bug reports."""

from tests.scripted.server import Fault, error

CALL = {"id": "a", "type": "function", "function": {"name": "find", "arguments": "{}"}}
SIGNED = CALL | {"extra_content": {"google": {"thought_signature": "c2lnbg=="}}}
ITEMS = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"},
    {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "phase": "commentary",
        "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
    },
    {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "find", "arguments": "{}"},
]


def turns(call):
    return [each for each in call.body["messages"] if each["role"] == "assistant"]


def step(call, made=CALL, **more):
    """Call a tool, or answer with its result."""
    last = call.body["messages"][-1]
    said = {"content": last["content"]} if last["role"] == "tool" else {"content": None, "tool_calls": [made]}
    return Fault(body={"choices": [{"message": {"role": "assistant", **said, **more}, "finish_reason": "stop"}]})


def deepseek(call):
    if not all(turn.get("reasoning_content") for turn in turns(call)):
        return error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    return step(call, reasoning_content="Look first.")


def gemini(call):
    if not all("extra_content" in turn["tool_calls"][0] for turn in turns(call) if "tool_calls" in turn):
        return error(400, "Function call is missing a thought_signature in functionCall parts.")
    return step(call, SIGNED)


def strict(call):
    """Give a field that it will not take back."""
    if any("reasoning" in turn for turn in turns(call)):
        return error(
            400, "'messages.1' : for 'role:assistant' the following must be satisfied: 'reasoning' is unsupported"
        )
    return step(call, reasoning="Look first.")


def responses(call, items=ITEMS):
    sent = call.body["input"]
    if any(item.get("type") == "reasoning" and not item.get("encrypted_content") for item in sent):
        return error(404, "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.")
    answer = {"type": "message", "content": [{"type": "output_text", "text": sent[-1].get("output")}]}
    return Fault(body={"status": "completed", "output": [answer] if "output" in sent[-1] else items})
