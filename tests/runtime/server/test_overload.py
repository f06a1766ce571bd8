import asyncio
import json
import threading

import httpx
import pytest

from mstar_runtime.serving.server import lanes
from mstar_runtime.serving.server.http import app_for
from tests.runtime.server.served import AUTHORIZED, TOKEN

ASKED = {"scope": "acme", "question": "Where?", "timeout": 600}


@pytest.fixture
def hung(server):
    event, respond = threading.Event(), server.respond
    server.respond = lambda call: event.wait(60) and respond(call)
    yield
    event.set()


def test_overload_is_refused_while_writes_go_on_and_a_disconnect_frees_its_place(memory, hung, server, monkeypatch):
    monkeypatch.setattr(lanes, "recalls", lanes.Lane(places=1, threads=1, seconds=30))
    app = app_for(memory, TOKEN, 10_000)
    headers = [(b"authorization", f"Bearer {TOKEN}".encode())]
    request = {"type": "http", "method": "POST", "path": "/v1/recall", "query_string": b"", "headers": headers}

    async def scenario():
        sent, received = asyncio.Queue(), asyncio.Queue()
        sent.put_nowait({"type": "http.request", "body": json.dumps(ASKED).encode()})
        stuck = asyncio.ensure_future(app(request, sent.get, received.put))
        while not (server.calls or stuck.done()):
            await asyncio.sleep(0.01)
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://memory", headers=AUTHORIZED) as client:
            refused = await client.post("/v1/recall", json=ASKED)
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert (await client.post("/v1/episodes", json={"scope": "acme", "text": "Leeds"})).is_success
            assert (await client.get("/healthz")).is_success
            sent.put_nowait({"type": "http.disconnect"})
            await asyncio.wait_for(stuck, 20)
            assert (await client.post("/v1/recall", json=ASKED | {"timeout": 0})).json()["text"] == "Leeds"

    asyncio.run(scenario())


def test_health_fails_where_the_store_cannot_be_written(memory, client):
    memory._journal.run("PRAGMA max_page_count = 1")
    assert client.get("/healthz").status_code == 503


def test_health_fails_where_the_store_is_silent(memory, client, monkeypatch):
    monkeypatch.setattr(lanes, "health", lanes.Lane(places=1, threads=1, seconds=0.1))
    with memory._journal.database.transaction():
        assert "in time" in client.get("/healthz").text
