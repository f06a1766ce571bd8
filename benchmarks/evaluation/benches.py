"""Choosing what a program is measured with, and opening a memory on it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from django.db import connection

from benchmarks.environments import ENVIRONMENTS
from benchmarks.evaluation import system_prompts
from benchmarks.evaluation.attempts import Task
from benchmarks.evaluation.stream import Stream
from benchmarks.models import Bench, Case, Dataset, Scope
from benchmarks.outside.references import read_chars_of
from benchmarks.outside.replay import OutsideMemory
from benchmarks.records import CaseRecord
from benchmarks.scorers import SCORERS, newest_version, scorer_for
from mstar_runtime.chat import Reply
from mstar_runtime.contract import Episode
from mstar_runtime.local.downloads import parallel_calls
from mstar_runtime.memory import Memory, Models
from programs.models import Program
from providers import lookups
from providers.billing.ledger import Charge
from providers.choices import Cast
from providers.doors import open_door, open_models
from teams.errors import Refused

T = TypeVar("T")
MAX_PRACTICE_CASES = 50  # in a scope


def bench_for(
    dataset: Dataset,
    cast: Cast,
    *,
    scorer: str = "",
    limits: Mapping[str, float] | None = None,
    attempts: int = 0,
    episodes: Sequence[int] | None = None,
    scorer_version: int | None = None,
    query_sees_earlier: bool = True,
    answered: bool = True,
) -> Bench:
    """The scorer is its newest version, unless one is named. Cases that are only rehearsed are not `answered`."""
    scorer = scorer or dataset.scorer
    version = scorer_version or newest_version(scorer)
    judge = (cast.judge or cast.agent) if needs_judge(dataset, scorer) else None
    if judge and judge.builtin:
        raise Refused(
            f"{dataset} is scored by a judge ({SCORERS[scorer].label}), which the built-in reader cannot be. "
            "Choose a judge model, or set MSTAR_JUDGE_MODEL for a command."
        )
    calling = dataset.cases.filter(extra__tool_calls__0__has_key="arguments")
    if answered and cast.agent.builtin and not cast.answerer and calling.exists():
        raise Refused(
            f"{dataset} has cases that expect a tool call, and the built-in reader cannot call tools. "
            "Choose a model for the agent or for the answers, or set MSTAR_ANSWER_MODEL for a command."
        )
    if attempts and not dataset.cases.filter(practice=True).exists():
        raise Refused(
            f"{dataset} has no practice cases for the agent to attempt. Give some cases the split `practice`."
        )
    fields = {
        "dataset_id": dataset.pk,
        "agent_id": cast.agent.pk,
        "judge_id": judge and judge.pk,
        "embedder_id": cast.embedder and cast.embedder.pk,
        "scorer": scorer,
        "limits": dict(limits or {}),
        "attempts": attempts,
        "episodes": None if episodes is None else sorted(episodes),
    }
    if cast.answerer and cast.answerer != cast.agent:
        fields["answerer_id"] = cast.answerer.pk
    if cast.system_prompt:
        fields["system_prompt"] = system_prompts.checked(cast.system_prompt)
    if cast.sources:
        if len({source.name for source in cast.sources}) < len(cast.sources):
            raise Refused("Two of these sources have the same name, so a program could not tell them apart. Grant one.")
        fields["source_ids"] = sorted(source.pk for source in cast.sources)
    if version > 1:  # benches that were stored before scorers had versions keep their digests
        fields["scorer_version"] = version
    if query_sees_earlier and not cast.agent.builtin and dataset.cases.exclude(earlier=[]).exists():
        fields["query_sees_earlier"] = True  # elsewhere it changes no request, so those benches keep their digests
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
    return Bench.objects.get_or_create(digest=digest, defaults={"team_id": dataset.team_id, **fields})[0]


def needs_judge(dataset: Dataset, scorer: str) -> bool:
    """A scorer may need one only for the cases that have a rubric alone."""
    rows = dataset.cases.select_related("scope")
    cases = filter(None, [rows.first(), rows.filter(answer="").first()])
    return not dataset.environment and any(SCORERS[scorer].judge_calls(case.record) for case in cases)


@dataclass(frozen=True)
class OpenScope:
    stream: Stream
    episodes: list[Episode]
    practice: list[CaseRecord]
    replies: Mapping[str, Reply]  # all that the agent has been given so far, by key
    outside: OutsideMemory | None = None


@contextmanager
def open_scope(source: str | Program, bench: Bench, scope: Scope, charge: Charge) -> Iterator[OpenScope]:
    """An empty memory, with all that belongs in it."""
    chosen = None if bench.episodes is None else set(bench.episodes)
    episodes = [row.record for row in scope.episodes.order_by("position") if chosen is None or row.pk in chosen]
    practice = bench.dataset.cases.filter(scope=scope, practice=True).select_related("scope").order_by("pk")
    records = [case.record for case in practice[:MAX_PRACTICE_CASES]] if bench.attempts else []
    environment = ENVIRONMENTS[bench.dataset.environment] if bench.dataset.environment else None
    with ExitStack() as stack:
        models, replies = stack.enter_context(
            open_models(bench.agent, bench.embedder, charge, bench.answerer, bench.system_prompt)
        )
        judge = stack.enter_context(open_door(bench.judge, "judge", charge)) if bench.judge else None
        sources = lookups.granted(bench.sources, charge)
        models = replace(models, query_sees_earlier=bench.query_sees_earlier, sources=sources)
        memory, outside = _memory_of(source, bench, models, charge)
        stack.enter_context(memory)
        stream = Stream(memory, Task(scorer_for(bench.scorer, bench.scorer_version), judge, environment), episodes)
        yield OpenScope(stream, episodes, records, replies, outside)


def _memory_of(
    source: str | Program, bench: Bench, models: Models, charge: Charge
) -> tuple[Memory, OutsideMemory | None]:
    if isinstance(source, Program) and source.kind:
        outside = OutsideMemory(source, bench, models, charge)
        return Memory(outside, models, bench.ceiling, read_chars_of(source)), outside
    return Memory(source if isinstance(source, str) else source.source, models, bench.ceiling), None


def records_of(ids: Sequence[int]) -> list[CaseRecord]:
    """Under the row's id, so that a result finds its way back."""
    rows = Case.objects.select_related("scope").in_bulk(ids)
    return [replace(rows[pk].record, id=str(pk)) for pk in ids]


def for_each_scope(cases: Sequence[int], work: Callable[[Scope, list[CaseRecord]], T]) -> list[T]:
    """One scope on each core, since each memory is a process of its own."""
    rows, groups = Case.objects.select_related("scope").in_bulk(cases), defaultdict[Scope, list[CaseRecord]](list)
    for pk in cases:
        groups[rows[pk].scope].append(replace(rows[pk].record, id=str(pk)))

    def in_thread(scope: Scope) -> T:
        with closing(connection):
            return work(scope, groups[scope])

    with ThreadPoolExecutor(parallel_calls(), thread_name_prefix="scope") as pool:
        return list(pool.map(in_thread, groups))
