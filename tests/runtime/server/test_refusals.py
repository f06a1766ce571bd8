import asyncio
import json

import pytest

from mstar_runtime.serving.server.gate import Gate
from mstar_runtime.serving.server.http import OPEN_PATHS
from tests.runtime.server.served import TOKEN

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


def test_an_address_with_an_empty_scope_remembers_nothing(client, memory):
    call = {"name": "remember", "arguments": {"text": "one"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    reply = client.post("/mcp?scope=", json=body, headers={"Accept": "application/json, text/event-stream"})
    assert "scope is empty" in reply.text
    assert memory.scopes() == []


def test_a_request_that_a_stop_cuts_short_gets_the_protocols_error():
    from fastapi.testclient import TestClient

    async def cancelled(scope, receive, send):
        raise asyncio.CancelledError

    reply = TestClient(Gate(cancelled, TOKEN, 100, ["/"])).get("/")
    assert reply.json()["error"]["code"] == "service_unavailable"
