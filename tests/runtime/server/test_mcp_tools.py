import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from mstar_runtime.serving.server.tools import tools_for
from tests.runtime.server.served import AUTHORIZED


async def results(server, calls):
    async with Client(server) as client:
        return [await client.call_tool(name, arguments) for name, arguments in calls]


def call(server, name, **arguments):
    return asyncio.run(results(server, [(name, arguments)]))[0]


def test_remember_recall_and_forget(memory):
    tools = tools_for(memory)
    written = call(tools, "remember", text="We moved to Leeds.", scope="acme").structured_content
    assert call(tools, "recall", question="Where?", scope="acme").structured_content["text"] == "We moved to Leeds."
    assert not call(tools, "forget", id=written["id"], scope="acme").is_error
    assert memory.episodes(scope="acme") == []


def test_a_whole_scope_is_forgotten_only_when_that_is_asked_for(memory):
    memory.write("We moved to Leeds.", "default")
    tools = tools_for(memory)
    assert "`everything`" in call(tools, "forget", scope="default").content[0].text
    assert "Give `scope`" in call(tools, "forget", everything=True).content[0].text
    assert (
        "no argument `user_id`"
        in call(tools, "forget", everything=True, scope="default", user_id="fay").content[0].text
    )
    assert memory.scopes() == ["default"]
    call(tools, "forget", everything=True, scope="default")
    assert memory.scopes() == []


def test_a_refusal_says_why(memory):
    refusal = call(tools_for(memory), "forget", id="e9", scope="acme")
    assert refusal.is_error
    assert "e9" in refusal.content[0].text


def test_a_held_scope_cannot_be_left(memory, tmp_path, server):
    with type(memory)(tmp_path / "memory.db", scope="acme", model="agent", base_url=server.url) as held:
        call(tools_for(held), "remember", text="We moved to Leeds.")
        assert call(tools_for(held), "remember", text="It rains.", scope="other").is_error
    assert memory.scopes() == ["acme"]


@pytest.mark.servers
def test_over_http_the_address_pins_the_scope(package):
    package.serve()

    async def drive():
        async with httpx2.AsyncClient(headers=AUTHORIZED, timeout=60) as http:
            calls = [("remember", {"text": "We moved to Leeds."}), ("recall", {"question": "Where?", "scope": "other"})]
            said = await results(streamable_http_client(f"{package.url}/mcp?scope=acme", http_client=http), calls)
            return said, (await http.get(f"{package.url}/v1/scopes")).json()

    (_, left), scopes = asyncio.run(drive())
    assert left.is_error
    assert scopes == {"items": ["acme"]}
