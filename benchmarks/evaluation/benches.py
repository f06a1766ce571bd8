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

from baselines.references import read_chars_of
from benchmarks.environments import ENVIRONMENTS
from benchmarks.evaluation import system_prompts
from benchmarks.evaluation.attempts import Task
from benchmarks.evaluation.replay import OutsideMemory
from benchmarks.evaluation.stream import Stream
from benchmarks.models import Bench, Case, Dataset, Scope
from benchmarks.scorers import SCORERS, check_fit, newest_version, requires_judge, scorer_for
from benchmarks.scorers.declining import UNANSWERABLE
from formats.records import TOOL_CALLS, CaseRecord
from mstar_runtime.analysis import may_ask
from mstar_runtime.chat import Reply
from mstar_runtime.contract import Episode
from mstar_runtime.local.downloads import parallel_calls
from mstar_runtime.memory import Memory, Models
from programs.models import Program
from providers import lookups
from providers.billing.ledger import Charge
from providers.choices import Cast
from providers.doors import open_door, open_models
from providers.models import ModelChoice, Source
from teams.errors import Refused

T = TypeVar("T")
MAX_PRACTICE_CASES = 50  # in a scope
PROMPTS_VERSION = 2  # raise it when the agent's or the judge's prompts change, so that new scores meet no old ones


def bench_for(
    dataset: Dataset,
    cast: Cast,
    *,
    scorer: str = "",
    limits: Mapping[str, float] | None = None,
    attempts: int = 0,
    episodes: Sequence[int] | None = None,
    scorer_version: int | None = None,
    answered: bool = True,
) -> Bench:
    """Return the bench for these choices. Cases that are only rehearsed are not `answered`.

    The scorer is the dataset's, in its newest version, unless others are named.
    """
    scorer = scorer or dataset.scorer
    version = scorer_version or newest_version(scorer)
    judge = _judge_for(dataset, cast, scorer, version) if answered else None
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
    if len({source.name for source in cast.sources}) < len(cast.sources):
        raise Refused("Two of these sources have the same name, so a program could not tell them apart. Grant one.")
    fields = {
        "dataset_id": dataset.pk,
        "agent_id": cast.agent.pk,
        "judge_id": judge and judge.pk,
        "embedder_id": cast.embedder and cast.embedder.pk,
        "answerer_id": cast.answerer and cast.answerer.pk,
        "system_prompt": cast.system_prompt and system_prompts.checked(cast.system_prompt),
        "source_ids": sorted(source.pk for source in cast.sources),
        "scorer": scorer,
        "scorer_version": version,
        "limits": dict(limits or {}),
        "attempts": attempts,
        "episodes": None if episodes is None else sorted(episodes),
    }
    digest = hashlib.sha256(json.dumps([PROMPTS_VERSION, fields], sort_keys=True).encode()).hexdigest()
    return Bench.objects.get_or_create(digest=digest, defaults={"team_id": dataset.team_id, **fields})[0]


def _judge_for(dataset: Dataset, cast: Cast, scorer: str, version: int) -> ModelChoice | None:
    """Return the model that judges, or None where no case needs one. Refuse a scorer that cannot do the work."""
    rows = dataset.cases.select_related("scope")
    kinds = (rows, rows.filter(answer=""), rows.exclude(extra__has_key=TOOL_CALLS))
    cases = [case.record for case in (kind.first() for kind in kinds) if case]
    check_fit(scorer, dataset.environment, cases)
    judge = cast.judge or cast.agent
    if judge.builtin and any(requires_judge(scorer, case) for case in cases):
        raise Refused(
            f"{dataset} is scored by a judge ({SCORERS[scorer].label}), which the built-in reader cannot be. "
            "Choose a judge model, or set MSTAR_JUDGE_MODEL for a command."
        )
    judged = any(map(scorer_for(scorer, version).judge_calls, cases))
    declined = version == newest_version(scorer) and rows.filter(extra__has_key=UNANSWERABLE).exists()
    return judge if (judged or declined) and not judge.builtin else None


@dataclass(frozen=True)
class OpenScope:
    stream: Stream
    episodes: list[Episode]
    practice: list[CaseRecord]
    replies: Mapping[str, Reply]  # all that the agent has been given so far, by key
    outside: OutsideMemory | None = None


@contextmanager
def open_scope(
    source: str | Program, bench: Bench, scope: Scope, charge: Charge, instructed_by: Program | None = None
) -> Iterator[OpenScope]:
    """Open an empty memory, with all that belongs in it. The agent answers as `instructed_by` says, if given."""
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
        sources = lookups.granted(_sources_for(source, bench), charge)
        models = replace(models, sources=sources)
        memory, outside = _memory_of(source, bench, models, charge)
        stack.enter_context(memory)
        if instructed_by:
            with Memory(instructed_by.source, models, bench.ceiling) as other:
                told = other.declaration
            memory.declaration = replace(
                memory.declaration, always_on=told.always_on, response_instruction=told.response_instruction
            )
        stream = Stream(memory, Task(scorer_for(bench.scorer, bench.scorer_version), judge, environment), episodes)
        yield OpenScope(stream, episodes, records, replies, outside)


def _sources_for(program: str | Program, bench: Bench) -> Sequence[Source]:
    """Return the granted sources that the program's code shows it to ask."""
    if isinstance(program, Program) and program.kind:
        return bench.sources
    code = program if isinstance(program, str) else program.source
    return [each for each in bench.sources if may_ask(code, each.name)]


def _memory_of(
    source: str | Program, bench: Bench, models: Models, charge: Charge
) -> tuple[Memory, OutsideMemory | None]:
    if isinstance(source, Program) and source.kind:
        outside = OutsideMemory(source, bench, models, charge)
        ceiling = replace(bench.ceiling, read_chars=read_chars_of(source))  # the bench's limit is for programs
        return Memory(outside, models, ceiling, ceiling.read_chars), outside
    return Memory(source if isinstance(source, str) else source.source, models, bench.ceiling), None


def records_of(ids: Sequence[int]) -> list[CaseRecord]:
    """Return the cases' records, each with its row's id as its own, so that a result finds its row."""
    rows = Case.objects.select_related("scope").in_bulk(ids)
    return [replace(rows[pk].record, id=str(pk)) for pk in ids]


def for_each_scope(cases: Sequence[int], work: Callable[[Scope, list[CaseRecord]], T]) -> Iterator[T]:
    """Yield the `work` on each scope's cases, one scope on each core, since each memory is a process of its own."""
    rows, groups = Case.objects.select_related("scope").in_bulk(cases), defaultdict[Scope, list[CaseRecord]](list)
    for pk in cases:
        groups[rows[pk].scope].append(replace(rows[pk].record, id=str(pk)))

    def in_thread(scope: Scope) -> T:
        with closing(connection):
            return work(scope, groups[scope])

    with ThreadPoolExecutor(parallel_calls(), thread_name_prefix="scope") as pool:
        yield from pool.map(in_thread, groups)
