"""The reflector's tools, for a person or their own assistant."""

import json
from collections.abc import Mapping
from typing import Any

from evolution.control import reviews
from evolution.models import Run
from evolution.search.experiments.investigation import Investigation
from mstar_runtime.chat import ToolCall
from providers.billing.ledger import Charge
from teams.errors import Conflict, Refused
from workers.runner import Interrupted


def use_tool(run: Run, name: str, arguments: Mapping[str, Any]) -> str:
    """Run one tool on the generation with the latest brief, and return its text. The run's cap pays."""
    investigation = Investigation(reviews.briefed(run), Charge(run.account))
    try:
        step = investigation.step(ToolCall("", name, json.dumps(arguments)))
    except Interrupted:
        raise Conflict(f"That needs a model call, and {run} is paused. {run.lane.reason}") from None
    if step.failed:
        raise Refused(step.result)
    return step.result
