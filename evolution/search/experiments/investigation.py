"""A reflector's use of its tools: each step is checked, performed once, and kept for the reviewer."""

import inspect
import json
import uuid
from functools import cache
from typing import Any

import pydantic

from evolution.models import Generation, ToolStep
from evolution.search.experiments.tools import Toolbox
from mstar_runtime.chat import Tool, ToolCall
from mstar_runtime.errors import ProgramError
from mstar_runtime.text import clean, one_line, shorten
from providers.billing.ledger import Charge
from teams.errors import Refused
from workers import push

RESULT_CHARS = 16_000
PROGRAM_CHARS = 216_000  # for the result that holds a whole source
METHODS = {name: method for name, method in vars(Toolbox).items() if not name.startswith("_")}


@cache
def arguments_of(name: str) -> type[pydantic.BaseModel]:
    _, *parameters = inspect.signature(METHODS[name]).parameters.values()
    fields: dict[str, Any] = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    return pydantic.create_model(name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)


def offered() -> tuple[Tool, ...]:
    return tuple(
        Tool(name, one_line(method.__doc__), arguments_of(name).model_json_schema()) for name, method in METHODS.items()
    )


class Investigation:
    """The reflector's `Tools`, for one generation."""

    def __init__(self, generation: Generation, charge: Charge) -> None:
        self._generation = generation
        self._toolbox = Toolbox(generation, charge)
        self.offered = offered()

    def use(self, call: ToolCall, key: str) -> str:
        return self.step(call, key).result

    def step(self, call: ToolCall, key: str = "") -> ToolStep:
        """Perform and store one call.

        A known key returns its stored step, so a resumed reflector repeats its requests.
        """
        steps = ToolStep.objects.filter(generation=self._generation)
        if key and (done := steps.filter(key=key).first()):
            return done
        try:
            result, failed = self._perform(call), False
        except (Refused, ProgramError) as error:
            result, failed = str(error), True
        about = {"tool": call.name[:100], "arguments": _parsed(call.arguments), "failed": failed}
        limit = PROGRAM_CHARS if call.name == "program" else RESULT_CHARS
        about["result"] = shorten(clean(result), limit)
        step, _ = steps.get_or_create(generation=self._generation, key=key or uuid.uuid4().hex, defaults=about)
        push.hint(self._generation.run.lane)
        return step

    def _perform(self, call: ToolCall) -> str:
        if call.name not in METHODS:
            raise Refused(f"There is no tool {call.name!r}. Choose one of: {', '.join(METHODS)}.")
        try:
            given = arguments_of(call.name).model_validate(_parsed(call.arguments))
        except pydantic.ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            takes = ", ".join(arguments_of(call.name).model_fields) or "nothing"
            raise Refused(f"{faults}. `{call.name}` takes: {takes}.") from None
        return str(METHODS[call.name](self._toolbox, **dict(given)))


def _parsed(arguments: str) -> dict[str, Any]:
    """Parse a call's JSON arguments. A null stands for an argument that was left out."""
    try:
        given = json.loads(arguments, parse_constant=str)
        return {clean(name): _cleaned(value) for name, value in given.items() if value is not None}
    except (AttributeError, RecursionError, ValueError):
        return {"(not a JSON object)": clean(arguments)}


def _cleaned(value: Any) -> Any:
    if isinstance(value, list):
        return [_cleaned(each) for each in value]
    return value if isinstance(value, int) else clean(str(value))
