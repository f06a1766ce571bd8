"""What calls have really taken, read from the ledger, to correct what an estimate assumes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from django.db.models import Count, Sum

from mstar_runtime.chat import Usage
from providers.models import Account, Call, ModelChoice

RECENT_CALLS = 2_000
# Assumptions, which hold only until a model has answered: the reasoning tokens of one short task, at each effort.
REASONING = {"none": 0, "minimal": 30, "low": 120, "medium": 400, "high": 1_200, "xhigh": 2_400, "max": 3_600}
_REASONS_UNASKED = (
    r"gpt-([5-9]|oss)|(^|/)o\d|gemini-(2\.5|[3-9])|grok-[4-9]|deepseek-r|qwen3|qwq|magistral|think|reason"
)
_Kind = tuple[int | None, str, str, str]  # connection, model, effort and stage


def assumed_reasoning(model: ModelChoice) -> int:
    unasked = "medium" if re.search(_REASONS_UNASKED, model.name, re.IGNORECASE) else "none"
    return REASONING.get(model.options.get("reasoning_effort") or unasked, REASONING["medium"])


@dataclass(frozen=True)
class PastUsage:
    replies: Mapping[_Kind, Usage] = field(default_factory=dict)
    calls: Mapping[str, Usage] = field(default_factory=dict)  # by stage: whole calls, on the very data in question

    @classmethod
    def by_team(cls, team_id: int) -> Self:
        """Read how long each model's replies have lately been.

        The prompts may be of other data, so they are ignored.
        """
        lines = Call.objects.filter(team=team_id).order_by("-pk")
        columns = ("connection_id", "model", "effort", "stage", "status", "output_tokens", "seconds")
        groups = defaultdict[_Kind, list[tuple[int, float]]](list)
        for connection, model, effort, stage, status, tokens, seconds in lines.values_list(*columns)[:RECENT_CALLS]:
            if connection and status == Call.Status.ANSWERED:
                groups[connection, model, effort, stage].append((tokens, seconds))
        return cls({key: _mean_reply(rows) for key, rows in groups.items()})

    @classmethod
    def by_account(cls, account: Account) -> Self:
        """Add each stage's mean call, from the program whose calls were dearest: the next may be as dear."""
        lines = account.ledger.filter(status__in=[Call.Status.ANSWERED, Call.Status.REPLAYED])
        sums = lines.values("program_id", "role", "stage").annotate(
            calls=Sum("count"),
            sent=Sum("input_tokens"),
            received=Sum("output_tokens"),
            dollars=Sum("cost"),
            unpriced=Count("*") - Count("cost"),
        )
        means = defaultdict[str, list[Usage]](list)
        for row in sums:
            calls = row["calls"]
            cost = None if row["unpriced"] else row["dollars"] / calls
            means[row["stage"]].append(Usage(round(row["sent"] / calls), round(row["received"] / calls), cost=cost))
        dearest = {stage: max(each, key=_weight) for stage, each in means.items()}
        return cls(cls.by_team(account.team_id).replies, dearest)

    def replies_of(self, model: ModelChoice) -> dict[str, Usage]:
        same = (model.connection_id, model.name, model.options.get("reasoning_effort") or "")
        return {key[3]: usage for key, usage in self.replies.items() if key[:3] == same}


def _mean_reply(rows: list[tuple[int, float]]) -> Usage:
    return Usage(output_tokens=round(fmean(row[0] for row in rows)), seconds=fmean(row[1] for row in rows))


def _weight(usage: Usage) -> tuple[float, int]:
    return usage.cost or 0, usage.input_tokens + usage.output_tokens
