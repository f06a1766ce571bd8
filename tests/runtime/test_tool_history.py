import pytest

from mstar_runtime.chat import Message, ToolCall
from mstar_runtime.tool_history import NO_RESULT, paired


def calling(*ids):
    return Message("assistant", "", tuple(ToolCall(key, "track", "{}") for key in ids))


def result(key, text):
    return Message("tool", text, tool_call_id=key)


@pytest.mark.parametrize(
    ("logged", "sent"),
    [
        ([calling("a"), result("a", "")], [calling("a"), result("a", "")]),
        ([calling("a")], [calling("a"), result("a", NO_RESULT)]),
        ([calling(""), result("", "x")], [calling("call00001"), result("call00001", "x")]),
        ([result("a", "x")], [Message("assistant", "tool: x")]),
        (
            [calling("a"), calling("b"), result("b", "y"), result("a", "x")],
            [calling("a", "b"), result("a", "x"), result("b", "y")],
        ),
        (
            [calling("a"), result("a", "x"), calling("a"), result("a", "y")],
            [calling("a"), result("a", "x"), calling("call00001"), result("call00001", "y")],
        ),
    ],
    ids=["an empty result", "no result", "no ids", "no call", "calls logged apart", "an id used twice"],
)
def test_each_call_is_followed_by_one_result(logged, sent):
    assert list(paired(logged)) == sent
    assert list(paired(sent)) == sent
