import asyncio

import pytest
from openai import AsyncOpenAI

from tests.runtime.server.libraries import need_library


@pytest.fixture
def turn(memory, server):
    """One run in which the agent calls a tool, and whose config has a filter of its own."""
    need_library("agents")
    from agents import Agent, OpenAIChatCompletionsModel, RunConfig, function_tool
    from agents.run import ModelInputData

    from mstar_runtime.serving.adapters.openai_agents import AgentMemory

    @function_tool
    def stock() -> str:
        return "nine kettles"

    scripted = server.respond
    server.respond = lambda call: ("Done." if call.results else [("stock", {})]) if call.tools else scripted(call)
    model = OpenAIChatCompletionsModel("agent", AsyncOpenAI(base_url=server.url, api_key="none"))
    config = RunConfig(
        tracing_disabled=True, call_model_input_filter=lambda call: ModelInputData(call.model_data.input, "Be kind.")
    )
    memory.write("We moved to Leeds.", "acme", time="2026-03-02")
    acme = AgentMemory(memory, "acme")
    said = [{"role": "user", "content": "Hello."}, {"role": "user", "content": "What is in stock?"}]
    asyncio.run(acme.run(Agent("Support", model=model, tools=[stock]), said, run_config=config))
    return acme


def test_every_model_call_has_the_prompt_after_the_agents_own_instructions(turn, server):
    shown = [call.messages[0]["content"] for call in server.calls if call.tools]
    assert "Leeds" in turn.recall.prompt
    assert shown == [f"Be kind.\n\n{turn.recall.prompt}"] * 2


def test_a_run_recalls_once(turn, memory):
    assert len(memory.export("acme")["recalls"]) == 1


def test_only_the_last_turn_is_remembered_with_its_tool_call(turn, memory):
    text = memory.episodes(scope="acme")[-1].text
    assert all(part in text for part in ("What is in stock?", "nine kettles", "Done."))
    assert "Hello." not in text


def test_the_sdks_traces_hold_the_recall_only_where_that_is_asked_for(memory):
    need_library("agents")
    from mstar_runtime.serving.adapters.openai_agents import AgentMemory

    assert not AgentMemory(memory, "acme").config().trace_include_sensitive_data
    assert AgentMemory(memory, "acme", trace_text=True).config().trace_include_sensitive_data


@pytest.mark.parametrize("in_session", [False, True])
@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_turn_that_waits_for_approval_is_remembered_once_it_ends(memory, server, decision, in_session):
    need_library("agents")
    from agents import Agent, OpenAIChatCompletionsModel, RunState, SQLiteSession, function_tool

    from mstar_runtime.serving.adapters.openai_agents import AgentMemory

    @function_tool(needs_approval=True)
    def refund() -> str:
        return "nine pounds"

    scripted = server.respond
    server.respond = lambda call: ("Done." if call.results else [("refund", {})]) if call.tools else scripted(call)
    model = OpenAIChatCompletionsModel("agent", AsyncOpenAI(base_url=server.url, api_key="none"))
    agent = Agent("Support", model=model, tools=[refund])
    options = {"run_config": {"tracing_disabled": True}, "session": SQLiteSession("chat") if in_session else None}
    memory.write("We moved to Leeds.", "acme", time="2026-03-02")

    async def converse():
        waiting = await AgentMemory(memory, "acme").run(agent, "Pay me back.", **options)
        assert len(memory.episodes(scope="acme")) == 1
        state = await RunState.from_string(agent, waiting.to_state().to_string())
        getattr(state, decision)(*state.get_interruptions())
        return await AgentMemory(memory, "acme").run(agent, state, **options)

    assert asyncio.run(converse()).final_output == "Done."
    _, turn = memory.episodes(scope="acme")
    counts = [turn.text.count(part) for part in ("Pay me back.", "[calls refund", "Done.", "nine pounds")]
    assert counts == [1, 1, 1, decision == "approve"]
    assert all("Leeds" in call.messages[0]["content"] for call in server.calls if call.tools)
