"""What a step learnt besides its scores: the cost of a write and a read, and a glimpse of the memory."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from benchmarks.evaluation.faults import Failed, LostEpisodes, in_read
from benchmarks.evaluation.replay import OutsideMemory, Spend
from benchmarks.evaluation.results import Result
from benchmarks.evaluation.stream import Stream
from mstar_runtime.chat import CHARS_A_TOKEN, FLEX, Reply
from mstar_runtime.contract import ASKABLE_LIMITS, Limits, Outcome, Store
from mstar_runtime.memory import Recall
from mstar_runtime.text import counted, shorten

Summary = dict[str, Any]
_ADDED_UP = ("write", "read", "recall", "own_seconds", "evidence", "outside")


def summarise(
    stream: Stream, results: Sequence[Result], stores: Sequence[Store], replies: Mapping[str, Reply]
) -> Summary:
    """Sum up one step. `replies` are the agent's, so a judge's work is no part of what a read costs."""
    upkeep = [*(each.outcome for each in stream.written), *stream.memory.consolidations]
    measured = [result for result in results if result.score is not None]  # a call that failed has no stored usage
    first = stream.written[0] if stream.written else None
    granted, usual = stream.memory.declaration.granted, Limits()
    found = [each.retrieved and not each.cut for result in results for each in result.trace.evidence]
    reads = [recall.outcome for recall in stream.recalled]
    return {
        "write": _spend(len(stream.written), (key for outcome in upkeep for key in outcome.calls), replies, upkeep),
        "read": _spend(len(measured), (key for result in measured for key in result.trace.calls), replies, reads),
        "recall": _recalls(stream.recalled, replies),
        "own_seconds": {
            "write": sum(outcome.seconds for outcome in upkeep),
            "recall": sum(recall.outcome.seconds for recall in stream.recalled),
        },
        "lost_episodes": len(LostEpisodes(stream.written)),
        "evidence": {"count": len(found), "shown": sum(found)},
        "log_words": Counter(line.split(":")[0][:60] for outcome in upkeep for line in outcome.logs if ":" in line),
        "limits": {
            name: getattr(granted, name) for name in ASKABLE_LIMITS if getattr(granted, name) > getattr(usual, name)
        },
        "write_errors": sorted({outcome.error for outcome in upkeep if outcome.error})[:3],
        "write_logs": [shorten(line, 300) for outcome in upkeep for line in outcome.logs][:20],
        "sample_write": first
        and {
            "text": shorten(first.episode.text, 3_000),
            "time": first.episode.time and first.episode.time.isoformat(),
            "item": first.item,
        },
        "stores": [_glimpse(store) for store in stores[:20]],
    }


def with_outside(summary: Summary, memory: OutsideMemory) -> Summary:
    """Add an outside memory's own time and calls to the agent's."""

    def plus(kind: str, spend: Spend) -> dict[str, float]:
        added = {name: summary[kind][name] + value for name, value in vars(spend).items() if name in summary[kind]}
        computing = {"machine_seconds": spend.seconds - spend.remote_seconds} if memory.computes else {}
        return {**summary[kind], **added, **computing, "unmetered": int(not memory.metered)}

    spends = {"write": memory.writing, "read": memory.recalling, "recall": memory.recalling}
    own = {"shown": memory.shown}
    return summary | {kind: plus(kind, spend) for kind, spend in spends.items()} | {"outside": own, "limits": {}}


def doubts(summary: Summary) -> list[str]:
    """Say why an outside memory's score may be below its best."""
    outside, notes = summary.get("outside", {}), []
    if outside and not outside["shown"]:
        notes.append("Every recall was empty. Check that it answers a write only once that can be recalled.")
    if outside and (cut := summary.get("recall", {}).get("cut")):
        notes.append(f"{counted(cut, 'recall was', 'recalls were')} longer than the agent could be shown.")
    return notes


def combine(summaries: Sequence[Summary]) -> Summary:
    if not summaries:
        return {}
    kinds = (name for name in _ADDED_UP if all(name in each for each in summaries))
    totals = {name: _total([each[name] for each in summaries]) for name in kinds}
    lost = sum(each.get("lost_episodes", 0) for each in summaries)
    return {
        "limits": summaries[0]["limits"],
        "lost_episodes": lost,
        "retried": any("retried" in each for each in summaries),
        **totals,
    }


def _spend(count: int, keys: Iterable[str], replies: Mapping[str, Reply], work: Iterable[Outcome]) -> dict[str, float]:
    """Add up some chat calls. The cost also holds the embeddings of `work`."""
    usages = [replies[key].usage for key in keys if key in replies]
    costs = [*(usage.cost for usage in usages), *(cost for outcome in work for cost in outcome.embedded)]
    return {
        "count": count,
        "calls": len(usages),
        "tokens": sum(usage.input_tokens + usage.output_tokens for usage in usages),
        "seconds": sum(usage.seconds for usage in usages),
        "cost": sum(cost or 0 for cost in costs),
        "unpriced": costs.count(None),
        "flex_calls": sum(usage.tier == FLEX for usage in usages),
    }


def _recalls(recalls: Sequence[Recall], replies: Mapping[str, Reply]) -> dict[str, float]:
    reads = [recall.outcome for recall in recalls]
    spend = _spend(len(reads), (key for outcome in reads for key in outcome.calls), replies, reads)
    tokens = spend["tokens"] + sum(len(recall.context) for recall in recalls) / CHARS_A_TOKEN
    return spend | {
        "tokens": tokens,
        "crashes": sum(isinstance(in_read(each.outcome), Failed) for each in recalls),
        "chars": sum(len(each.outcome.text) for each in recalls),
        "cut": sum(len(each.outcome.text) > len(each.context) for each in recalls),
    }


def _total(parts: list[dict[str, float]]) -> dict[str, float]:
    """Add up the figures that every part has. A step from before an upgrade may lack some."""
    shared = (name for name in parts[0] if all(name in part for part in parts))
    return {name: sum(part[name] for part in parts) for name in shared}


def _glimpse(store: Store) -> dict[str, Any]:
    rows = [[shorten(cell, 240) for cell in row[:12]] for row in store.rows[:: max(1, len(store.rows) // 3)][:3]]
    return {"kind": store.kind, "name": store.name, "columns": store.columns[:12], "total": store.total, "rows": rows}
