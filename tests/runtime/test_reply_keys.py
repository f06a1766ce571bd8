"""A served memory rests on the replies in its journal, so the way from a request to its key never changes."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Reply, Request, Tool, ToolCall
from mstar_runtime.door import Door
from mstar_runtime.endpoint import Endpoint, EndpointSettings

ASK = Request((Message("user", "Where?"),), "answer")
TALK = (Message("system", "Be brief."), Message("user", "Où?"), Message("assistant", ""), Message("user", "Again."))
FULL = Request(TALK, "extract", {"title": "Item", "type": "object"}, 1, 50, 2)


def key_of(request):
    identity = Endpoint(EndpointSettings("http://127.0.0.1:9/v1", "agent")).identity
    backend = SimpleNamespace(identity=identity, max_tokens=100, send=lambda request: Reply("Leeds"))
    return Door(backend, NoStore(), Throttle(1)).ask(request).key


@pytest.mark.parametrize(
    ("asked", "key"),
    [
        (ASK, "fb250ed33529c87fe02ee5d6cc6b100c40be6bf0cf7ea39a42b842af64da1d6a"),
        (FULL, "48152058fd5fe64b77422e925ebccb5978bb5ffb353b691d5666352afae6bb65"),
    ],
)
def test_a_request_without_tools_has_the_key_that_commit_06679eb_gave_it(asked, key):
    assert key_of(asked) == key


def test_tools_calls_and_results_each_change_the_key():
    tools = [
        Tool("find", "", {}),
        Tool("seek", "", {}),
        Tool("find", "Finds.", {}),
        Tool("find", "", {"type": "object"}),
    ]
    messages = [
        Message("assistant", ""),
        *(Message("assistant", "", (ToolCall("a", "find", arguments),)) for arguments in ("{}", '{"k": 1}')),
        *(Message("tool", "attic", tool_call_id=answered) for answered in "ab"),
    ]
    requests = [ASK, *(replace(ASK, tools=(t,)) for t in tools), *(replace(ASK, messages=(m,)) for m in messages)]
    assert len(set(map(key_of, requests))) == len(requests)
