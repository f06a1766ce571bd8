"""A memory for the OpenAI Agents SDK. A session keeps one transcript; this is what lasts from one to the next."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from agents import Agent, ItemHelpers, RunConfig, Runner, RunResult, RunResultStreaming, RunState, TResponseInputItem
from agents.run import CallModelData, ModelInputData

from ..inputs import OptionalName
from ..memory import ServedMemory
from ..running.reading import Recalled

Input = str | list[TResponseInputItem] | RunState[Any]


class AgentMemory:
    """One conversation's use of a scope. `recall` is the latest, whose id `feedback` takes."""

    def __init__(
        self,
        memory: ServedMemory,
        scope: OptionalName = ...,
        *,
        timeout: float | None = None,
        trace_text: bool = False,
    ) -> None:
        """Only with `trace_text` may the SDK's traces, which go to OpenAI, hold a run's text and so the recall."""
        self._memory, self._scope, self._timeout, self._trace_text = memory, scope, timeout, trace_text
        self.recall: Recalled | None = None

    async def run(self, agent: Agent[Any], given: Input, **options: Any) -> RunResult:
        """Call `Runner.run`, with a recall before it and the turn remembered after it."""
        config = self.config(options.pop("run_config", None))
        result = await Runner.run(agent, given, run_config=config, **options)
        await self.remember(given, result)
        return result

    def config(self, base: RunConfig | dict[str, Any] | None = None) -> RunConfig:
        """Return one run's config. It adds the recall's prompt to the instructions, after any filter of `base`."""
        base = base if isinstance(base, RunConfig) else RunConfig(**(base or {}))
        prompts: dict[str, str] = {}  # a run calls the model again after each tool, and one recall serves them all

        async def with_recall(call: CallModelData[Any]) -> ModelInputData:
            data = base.call_model_input_filter(call) if base.call_model_input_filter else call.model_data
            data = await data if inspect.isawaitable(data) else data
            messages = list(_messages(data.input))
            if asked := messages[: _last_question(messages) + 1]:
                if repr(asked) not in prompts:
                    self.recall = await self._memory.arecall(asked, self._scope, timeout=self._timeout)
                    prompts[repr(asked)] = self.recall.prompt
                return replace(data, instructions="\n\n".join(filter(None, [data.instructions, prompts[repr(asked)]])))
            return data

        traced = base.trace_include_sensitive_data and self._trace_text
        return replace(base, call_model_input_filter=with_recall, trace_include_sensitive_data=traced)

    async def remember(self, given: Input, result: RunResult | RunResultStreaming) -> str | None:
        """Write the user's last message and all that followed it as one episode, and return its id.

        A run that waits for an approval writes nothing. The run that resumes it holds the whole turn.
        """
        if result.interruptions:
            return None
        asked = result.input if isinstance(given, RunState) else given
        before = list(_messages(ItemHelpers.input_to_new_input_list(asked)))
        after = (item.to_input_item() for item in result.new_items if item.type != "tool_approval_item")
        turn = [*before[max(0, _last_question(before)) :], *_messages(after)]
        return await self._memory.awrite(turn, self._scope)


def _last_question(messages: list[dict[str, Any]]) -> int:
    return max((index for index, message in enumerate(messages) if message["role"] == "user"), default=-1)


def _messages(items: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Convert to chat messages, without instructions, reasoning and hosted tools, on which the SDK may raise."""
    for item in items:
        if item.get("type") == "function_call":
            function = {"name": item["name"], "arguments": item["arguments"]}
            call = {"id": item["call_id"], "type": "function", "function": function}
            yield {"role": "assistant", "content": None, "tool_calls": [call]}
        elif item.get("type") == "function_call_output":
            yield {"role": "tool", "tool_call_id": item["call_id"], "content": _text(item["output"])}
        elif item.get("role") in ("user", "assistant") and (text := _text(item["content"])):
            yield {"role": item["role"], "content": text}


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if part.get("text"))
