import asyncio
import json

import pytest
from fastapi.testclient import TestClient

from mstar_runtime.serving.server.gate import Gate
from mstar_runtime.serving.server.http import OPEN_PATHS, app_for
from tests.runtime.server.served import AUTHORIZED, TOKEN

WRITE = {"scope": "acme", "text": "We moved to Leeds.", "id": "e1"}
ASK = {"scope": "acme", "question": "Where?"}
BAD = [
    ("POST episodes", WRITE, 409, "e1"),
    ("POST episodes", {"text": "x"}, 422, "scope: Field required"),
    ("POST episodes", {"scope": "acme"}, 422, "either `text` or `messages`"),
    ("POST episodes", WRITE | {"user_id": "u"}, 422, "user_id"),
    ("POST episodes", WRITE | {"scope": True}, 422, "scope"),
    ("POST episodes", WRITE | {"id": "x" * 1_001}, 422, "1000"),
    ("POST episodes", WRITE | {"id": "e2", "time": "last week"}, 400, "time"),
    ("POST episodes", WRITE | {"id": "e2", "time": 1e300}, 400, "time"),
    ("POST episodes", WRITE | {"id": "e2", "time": "0001-01-01T00:00+14:00"}, 400, "time"),
    ("POST episodes", WRITE | {"id": "e2", "metadata": {"n": float("nan")}}, 400, "metadata"),
    ("POST episodes", WRITE | {"scope": "a\x00"}, 400, "`scope` holds a NUL"),
    ("POST episodes", WRITE | {"\ud800": 1}, 422, "unicode"),
    ("POST episodes", {"scope": "acme", "messages": [{"content": 3}]}, 400, "chat messages"),
    ("POST episodes", WRITE | {"text": "x" * 10_000}, 413, "10,000 bytes"),
    ("POST episodes", b"{", 422, "not JSON"),
    ("POST episodes", b"[" * 9_000, 400, "body"),
    ("POST episodes", b"\xff\xfe\xfd", 400, "body"),
    ("POST episodes", [], 422, "the body"),
    ("PUT episodes", WRITE | {"id": "e9"}, 404, "e9"),
    ("PUT episodes", {"scope": "acme", "text": "x"}, 422, "id: Field required"),
    ("POST recall", {"scope": "acme"}, 422, "`question`"),
    ("POST recall", ASK | {"timeout": -1}, 422, "timeout"),
    ("POST recall", ASK | {"now": "soon"}, 400, "`now`"),
    ("POST feedback", {"recall": "r9"}, 422, "`answer` or `helpful`"),
    ("POST feedback", {"recall": "r9", "helpful": False}, 404, "r9"),
    ("GET episodes", None, 422, "scope"),
    ("GET scopes?limit=0", None, 422, "limit"),
    ("GET scopes?offset=99999999999999999999", None, 422, "offset"),
    ("DELETE scopes?scope=acme&id=e1", None, 422, "no parameter `id`"),
    ("POST recall", ASK | {"query": "x"}, 422, "query: there is no such field"),
    ("PUT episodes", {"scope": "acme", "id": "e1"}, 400, "Give `text`"),
    ("DELETE scopes?scope=other&scope=acme", None, 422, "more than once"),
    ("POST episodes", WRITE | {"scope": " "}, 400, "`scope` is empty"),
    ("POST episodes", WRITE | {"id": "e2", "time": 20260302}, 400, "date as text"),
    ("DELETE scopes", None, 422, "scope"),
    ("DELETE episodes?scope=acme", None, 422, "id"),
    ("DELETE episodes?scope=acme&id=e9", None, 404, "e9"),
    ("PATCH episodes", None, 405, "no route PATCH"),
    ("GET memories", None, 404, "/openapi.json"),
]


def test_bad_input_gets_a_clear_error_and_changes_nothing(client):
    client.post("/v1/episodes", json=WRITE)
    before, unclear = client.get("/v1/episodes?scope=acme").json(), []
    for route, body, status, words in BAD:
        method, path = route.split()
        reply = client.request(method, f"/v1/{path}", content=body if isinstance(body, bytes) else json.dumps(body))
        if reply.status_code != status or words not in reply.json()["error"]["message"]:
            unclear.append((route, str(body)[:100], reply.status_code, reply.text))
    assert unclear == []
    assert client.get("/v1/episodes?scope=acme").json() == before


def test_a_body_that_states_no_length_is_limited_too(client):
    assert client.post("/mcp", content=iter([b" " * 6_000] * 2)).json()["error"]["code"] == "too_large"


@pytest.mark.parametrize("given", ["", "Bearer ", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x", b"Bearer \xe9"])
def test_every_route_needs_the_token(client, given):
    paths = client.get("/openapi.json").json()["paths"] | {"/mcp": ["post"]}
    routes = [(method, path) for path, methods in paths.items() for method in methods if path not in OPEN_PATHS]
    assert len(routes) == 10
    replies = [client.request(method, path, headers={"Authorization": given}) for method, path in routes]
    assert {(reply.status_code, reply.json()["error"]["code"]) for reply in replies} == {(401, "unauthorized")}


def test_health_needs_no_token_and_fails_with_the_store(client, memory):
    assert client.get("/healthz", headers={"Authorization": ""}).status_code == 200
    memory.close()
    assert client.get("/healthz").status_code == 503


def test_a_body_sent_as_a_form_is_told_its_content_type(client):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "Content-Type" in client.post("/v1/episodes", content=json.dumps(WRITE), headers=headers).text


def remember(client, address):
    call = {"name": "remember", "arguments": {"text": "one", "scope": "fay"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    return client.post(address, json=body, headers={"Accept": "application/json, text/event-stream"})


@pytest.mark.parametrize(("any_scope", "status", "scopes"), [(False, 422, []), (True, 200, ["fay"])])
def test_a_model_names_a_scope_only_where_the_operator_lets_it(memory, any_scope, status, scopes):
    refusals = {
        "/mcp?scope=": "scope is empty",
        "/mcp?Scope=eve": "no parameter `Scope`",
        "/mcp?scope=eve&scope=fay": "more than once",
        "/mcp?scope=eve": "a scope of its own",
    }
    with TestClient(app_for(memory, TOKEN, 10_000, any_scope=any_scope), headers=AUTHORIZED) as client:
        for address, words in refusals.items():
            assert words in remember(client, address).text
        assert memory.scopes() == []
        assert remember(client, "/mcp").status_code == status
    assert memory.scopes() == scopes


@pytest.mark.parametrize("fault", [KeyError, TypeError, ValueError])
def test_a_fault_of_ours_is_not_blamed_on_the_request(memory, monkeypatch, fault):
    def broken(*arguments):
        raise fault("inner words")

    monkeypatch.setattr("mstar_runtime.serving.records.forgetting.forget", broken)
    client = TestClient(app_for(memory, TOKEN, 10_000), headers=AUTHORIZED, raise_server_exceptions=False)
    reply = client.delete("/v1/episodes?scope=acme&id=e1")
    assert (reply.status_code, reply.json()["error"]["message"]) == (500, "The server failed. Its log says why.")


def test_a_request_that_a_stop_cuts_short_gets_the_protocols_error():
    async def cancelled(scope, receive, send):
        raise asyncio.CancelledError

    reply = TestClient(Gate(cancelled, TOKEN, 100, ["/"])).get("/")
    assert reply.json()["error"]["code"] == "service_unavailable"
