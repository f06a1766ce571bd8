"""What work will cost before it is begun: calls, tokens, money and time, each as a range."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from django.db.models import Count, Sum
from django.db.models.functions import Length

from baselines.kinds import KINDS
from baselines.references import options_of, read_chars_of, unmet_need
from benchmarks.evaluation.benches import MAX_PRACTICE_CASES
from benchmarks.models import Bench, Scope
from benchmarks.scorers import scorer_for
from benchmarks.scorers.declining import judge_calls
from evolution.models import Generation, Run
from evolution.policies.confirmation import play_off_draws
from evolution.search.cases import Cases
from evolution.search.usage import PastUsage, assumed_reasoning
from evolution.settings import Settings
from formats.records import TOOL_TURNS, TOOLS
from mstar_runtime.analysis import (
    methods_that_call_a_model,
    needs_vectors_at_each_write,
    uses_item,
    uses_vectors,
    writes_queries,
)
from mstar_runtime.chat import CHARS_A_TOKEN, FLEX, Usage
from mstar_runtime.endpoint.embedder import BATCH
from programs.catalogue import NO_MEMORY, builtin_sources
from programs.models import Program
from programs.stages import asked_limits, touched_stages
from providers.billing.caps import Caps
from providers.billing.prices import has_flex, price_of
from providers.doors import concurrency_of
from providers.models import ModelChoice

GAME_STEPS = 30
SPREAD = 3  # the top of a range of calls is at most this many times its bottom
BRIEF = Usage(7_000, 2_500, seconds=60)
# Tokens in and out beyond a call's own text, and its seconds on an endpoint and on the built-in reader.
CALLS = {
    "extract": (200, 150, 3.0, 1.0),
    "query": (150, 40, 1.5, 0.0),
    "answer": (80, 40, 1.5, 0.6),
    "judge": (500, 90, 2.0, 0.0),
    "toolkit": (200, 150, 3.0, 1.0),
}
BRIEF_REASONING = 8  # a patch takes this many times the reasoning of a short task
TOKENS_A_SECOND = 80
EMBEDDING_SECONDS = 0.5
PASSAGE_CHARS = 450
DATE_CHARS = 20  # what a memory adds to an episode that it shows
TOOLKIT_CHARS = 6_000  # of the memory, in a program's own prompt
OUTSIDE_RECALL_CHARS = 12_000  # until one has been measured
OUTSIDE_PROMPT_CHARS = 35_000  # about that of Mem0's extraction
FIGURES = ("calls", "tokens", "cost", "saving", "seconds")


@dataclass(frozen=True)
class Work:
    calls: float = 0
    tokens: float = 0
    cost: float | None = 0  # None is unknown
    seconds: float = 0
    guessed_tokens: float = 0  # of the tokens and the cost: reasoning that is assumed, and may not happen
    guessed_cost: float = 0
    saving: float = 0  # what the flex tier would take off the cost

    def __add__(self, other: "Work") -> "Work":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        guessed = self.guessed_tokens + other.guessed_tokens, self.guessed_cost + other.guessed_cost
        seconds, saving = self.seconds + other.seconds, self.saving + other.saving
        return Work(self.calls + other.calls, self.tokens + other.tokens, cost, seconds, *guessed, saving)

    def __mul__(self, times: float) -> "Work":
        if not times:
            return Work()  # free, even at an unknown price
        cost = None if self.cost is None else self.cost * times
        guessed = self.guessed_tokens * times, self.guessed_cost * times
        return Work(self.calls * times, self.tokens * times, cost, self.seconds * times, *guessed, self.saving * times)

    @classmethod
    def of(cls, model: ModelChoice, usage: Usage, parallel: int) -> Self:
        price = price_of(model)
        cost = price(usage)
        saving = cost - (price(replace(usage, tier=FLEX)) or 0) if cost and has_flex(model) else 0
        return cls(1, usage.input_tokens + usage.output_tokens, cost, usage.seconds / parallel, saving=saving)

    def paced(self, model: ModelChoice) -> Self:
        """Return the work at no more calls a minute than the model's pace allows."""
        rate = (pace := model.pace) and pace.per_minute
        return replace(self, seconds=max(self.seconds, 60 * self.calls / rate)) if rate else self


@dataclass(frozen=True)
class Estimate:
    low: Work
    high: Work

    @classmethod
    def around(cls, low: Work, high: Work) -> Self:
        """Widen two totals into a range. Tokens and latency are guesses, so they widen more than the calls."""
        tokens, cost = low.tokens - low.guessed_tokens, low.cost and low.cost - low.guessed_cost
        bottom = Work(int(low.calls), int(tokens * 0.6), cost and cost * 0.6, low.seconds * 0.5)
        return cls(
            bottom, Work(round(high.calls), int(high.tokens * 1.4), high.cost and high.cost * 1.4, high.seconds * 2)
        )

    def with_saving(self, share: float) -> Self:
        """Return the estimate with a share of its cost taken off, and shown as the saving."""
        ends = (
            replace(end, cost=end.cost * (1 - share), saving=end.cost * share) if end.cost else end
            for end in (self.low, self.high)
        )
        return type(self)(*ends)

    @property
    def least(self) -> Caps:
        return Caps(self.low.cost, int(self.low.calls))

    def to_json(self) -> dict[str, list[float] | None]:
        pairs = {name: [getattr(self.low, name), getattr(self.high, name)] for name in FIGURES}
        return {name: None if None in pair else [round(value, 4) for value in pair] for name, pair in pairs.items()}


def _chat(model: ModelChoice, stage: str, assumed: Usage, parallel: int, seen: PastUsage) -> Work:
    """Estimate one call from such calls so far, or else as assumed, plus the model's likely reasoning."""
    replies = seen.replies_of(model)
    if reply := replies.get(stage):
        assumed = replace(assumed, output_tokens=reply.output_tokens, seconds=reply.seconds)
    work = Work.of(model, assumed, parallel).paced(model)
    if call := seen.calls.get(stage):
        # What flex billed is too little to hold back, since it may be full next time.
        listed = replace(Work.of(model, call, parallel), seconds=work.seconds)
        return listed if call.cost is None or listed.saving else replace(listed, cost=call.cost)
    if reply or model.builtin:
        return work
    beyond = [max(each.output_tokens - CALLS[name][1], 0) for name, each in replies.items() if name in CALLS]
    tokens = max(beyond, default=assumed_reasoning(model)) * (BRIEF_REASONING if stage == "reflect" else 1)
    thought = replace(Work.of(model, Usage(output_tokens=tokens, seconds=tokens / TOKENS_A_SECOND), parallel), calls=0)
    return work + (thought if beyond else replace(thought, guessed_tokens=tokens, guessed_cost=thought.cost or 0))


class Load:
    """What each stage costs on some cases."""

    def __init__(self, bench: Bench, case_ids: Sequence[int], seen: PastUsage | None = None) -> None:
        self.seen = seen or PastUsage.by_team(bench.team_id)
        self._bench, self.cases = bench, len(case_ids)
        rows = bench.dataset.cases.filter(pk__in=case_ids[:20_000])
        scopes = Scope.objects.filter(pk__in=rows.values("scope")).aggregate(
            count=Sum("episode_count"), chars=Sum("chars")
        )
        sizes = rows.order_by().values("scope", "scope__chars", "scope__episode_count").annotate(cases=Count("pk"))
        self._held = [(row["scope__chars"] + DATE_CHARS * row["scope__episode_count"], row["cases"]) for row in sizes]
        self._scopes = len(self._held)
        self._moments = rows.order_by().values("scope", "time").distinct().count()
        self.episodes = min(scopes["count"] or 0, len(bench.episodes) if bench.episodes else 10**9)
        self._episode_chars = (scopes["chars"] or 0) / max(scopes["count"] or 0, 1)
        self._question_chars = (rows.aggregate(chars=Sum(Length("question")))["chars"] or 0) / max(self.cases, 1)
        sample = [case.record for case in rows.select_related("scope")[:50]] if bench.judge else []
        scorer = scorer_for(bench.scorer, bench.scorer_version)
        self._judge_calls = sum(judge_calls(scorer, case) for case in sample) / max(len(sample), 1)
        with_tools = rows.filter(extra__has_any_keys=[TOOLS, TOOL_TURNS])
        tool_chars = [len(str([c.earlier, c.extra.get(TOOLS), c.extra.get(TOOL_TURNS)])) for c in with_tools[:50]]
        tools = fmean(tool_chars) * with_tools.count() / self.cases if tool_chars else 0
        self._own_chars = len(bench.system_prompt) + tools
        practice = bench.dataset.cases.filter(practice=True, scope__in=rows.values("scope")).count()
        self._attempts = min(practice, MAX_PRACTICE_CASES) * (1 + bench.attempts) / 2 if bench.attempts else 0

    @property
    def extract(self) -> Work:
        return self._call("extract", self._episode_chars) * self.episodes * (2 if self._bench.agent.builtin else 1)

    @property
    def query(self) -> Work:
        return self._call("query", self._question_chars) * (0 if self._bench.agent.builtin else self.cases)

    def answer(self, context_chars: int = 3_000) -> Work:
        steps = GAME_STEPS if self._bench.dataset.environment else 1
        chars = self._question_chars + self._own_chars + self._shown(context_chars)
        one = self._call("answer", chars, bare=not context_chars) * steps
        return (one + self._call("judge", self._question_chars) * self._judge_calls) * (self.cases + self._attempts)

    def program(self, source: str, stages: Sequence[str] = ("extract", "query", "logic")) -> Work:
        """Estimate the most that scoring a source takes, if only `stages` differ from one already scored here."""
        limits = asked_limits(source)
        total = self.answer(min(limits["read_chars"], self._bench.ceiling.read_chars))
        total += self.extract * (uses_item(source) and "extract" in stages)
        total += self.query * (writes_queries(source) and "query" in stages)
        if set(stages) != {"answer"}:
            occasions = {"write": self.episodes, "read": self.cases, "consolidate": self._scopes}
            calls = sum(occasions[method] * limits[f"{method}_calls"] for method in methods_that_call_a_model(source))
            total += self._call("toolkit", self._shown(TOOLKIT_CHARS)) * calls
            total += self.embeddings(source)
        return total

    def memory(self, program: Program | None) -> Work:
        """Estimate scoring a program or an outside memory. One on Mstar's models is assumed to call once an episode."""
        if program is None or not program.kind:
            return self.program(program.source) if program else Work()
        answers = self.answers_of(program)
        if (source := KINDS[program.kind].source(options_of(program))) is not None:
            return self.program(source) if source else answers
        asks = KINDS[program.kind].metered and not unmet_need(program, builtin_reader=False)
        chats = asks and unmet_need(program, builtin_reader=True)
        writes = self._call("toolkit", self._episode_chars + OUTSIDE_PROMPT_CHARS) * self.episodes * bool(chats)
        return answers + writes + self.embeddings(builtin_sources()["vector-search"]) * asks

    def answers_of(self, memory: Program) -> Work:
        """Return the cost of answering from a program's recalls, or an outside memory's."""
        if memory.kind:
            return self.answer(min(read_chars_of(memory), self._recall_chars(memory)))
        return self.answer(min(asked_limits(memory.source)["read_chars"], self._bench.ceiling.read_chars))

    def embeddings(self, source: str) -> Work:
        """Estimate an endpoint's embeddings of the episodes and questions. Each moment of a scope has its batches."""
        model = self._bench.embedder
        if model is None or model.builtin or not uses_vectors(source):
            return Work()
        passages = self.episodes * math.ceil(self._episode_chars / PASSAGE_CHARS)
        batched = min(self.episodes, self._scopes + self._moments) + passages / BATCH
        writes = 2 * self.episodes if needs_vectors_at_each_write(source) else batched
        calls = max(writes + self._moments + self.cases / BATCH, 1)
        chars = self.episodes * self._episode_chars + self.cases * self._question_chars
        usage = Usage(math.ceil(chars / CHARS_A_TOKEN / calls), seconds=EMBEDDING_SECONDS)
        return Work.of(model, usage, min(concurrency_of(model), max(self._scopes, 1))).paced(model) * calls

    def rehearsal(self, source: str) -> Work:
        return (
            self.program(source)
            + self.answer(min(asked_limits(source)["read_chars"], self._bench.ceiling.read_chars)) * -1
        )

    def _recall_chars(self, memory: Program) -> int:
        """Guess the size of an outside memory's recall from its last score on this dataset."""
        scored = memory.evaluations.filter(bench__dataset__name=self._bench.dataset.name, score__isnull=False)
        last = scored.order_by("pk").last()
        return (last and last.recall_chars) or OUTSIDE_RECALL_CHARS

    def _shown(self, limit: int) -> float:
        """Return a recall's mean size.

        It is no more than the scope holds, unless the agent's attempts are written too.
        """
        if self._attempts or not self._held:
            return limit
        return sum(min(limit, chars) * cases for chars, cases in self._held) / sum(cases for _, cases in self._held)

    def _call(self, kind: str, chars: float, *, bare: bool = False) -> Work:
        """Estimate one call of a stage.

        A `bare` one has no memory in its prompt, so it is unlike those that were seen.
        """
        model = {"judge": self._bench.judge, "answer": self._bench.answerer}.get(kind) or self._bench.agent
        sent, received, remote, local = CALLS[kind]
        usage = Usage(int(sent + chars / CHARS_A_TOKEN), received, seconds=local if model.builtin else remote)
        return _chat(model, kind, usage, concurrency_of(model), PastUsage(self.seen.replies) if bare else self.seen)


def for_run(
    bench: Bench,
    cases: Cases,
    settings: Settings,
    seeds: Sequence[str],
    reflector: ModelChoice | None,
    under_way: PastUsage | None = None,
    baseline: Program | None = None,
    *,
    flex: bool = True,
) -> Estimate:
    """Estimate a run, from one whose patches change little that is paid for to one whose patches change most.

    A run that is under way has scored its seeds, and gives what it has seen.
    """
    seen = under_way or PastUsage.by_team(bench.team_id)
    parts = cases.static, cases.test, cases.rotating[: settings.rotating], cases.confirm[: settings.confirm]
    static, test, fresh, confirm = (Load(bench, part, seen) for part in parts)
    patch = _chat(reflector, "reflect", BRIEF, settings.width, seen) if reflector else Work()
    fixed = test.program(seeds[0]) + test.answer(0) + _references(test, settings, baseline)
    fixed = sum(map(static.program, () if under_way else seeds), fixed)
    each = patch + fresh.query + fresh.answer() + fresh.embeddings(seeds[0]) * 0.3
    low = fixed * 0.8 + (each + static.answer() * 0.35) * settings.generations * (1 if reflector else 0.5)
    steps = settings.tool_steps
    longer = replace(BRIEF, input_tokens=BRIEF.input_tokens + 1_000 * steps, output_tokens=800, seconds=20)
    tools = (
        (_chat(reflector, "reflect", longer, settings.width, seen) + static.answer() * (4 / max(static.cases, 1)))
        * steps
        if reflector
        else Work()
    )
    rewrites = (static.query * 0.5 + static.extract * 0.5 + patch) if reflector else Work()
    child = static.answer() + static.embeddings(seeds[0]) * 0.5 + rewrites + (confirm.answer() + confirm.query) * 0.3
    draws = min(play_off_draws(settings.generations), len(cases.confirm) / max(confirm.cases, 1))
    high = (
        fixed
        + test.answer()
        + _reworded(test, baseline)
        + test.embeddings(seeds[0])
        + (test.query + test.extract) * bool(reflector)
        + (each + tools + child) * settings.generations
        + (confirm.answer() * 2 + confirm.query) * draws
    )
    excess = (high.calls / max(low.calls, 1) / SPREAD) ** 0.5
    found = Estimate.around(low * excess * 1.01, high * (1 / excess)) if excess > 1 else Estimate.around(low, high)
    return found.with_saving(high.saving / high.cost if high.cost and flex else 0)


def still_to_come(run: Run) -> Estimate | None:
    """Estimate the rest of a run from its usage so far.

    Return None before the seeds are scored, and once the final test has begun.
    """
    if run.baseline is None or run.ended or run.in_final_test:
        return None
    generations = run.generations.filter(manual=False)
    done = generations.filter(state=Generation.State.DONE).count()
    left = max((generations.count() if run.ending else run.settings.generations) - done, 0)
    settings, seeds = replace(run.settings, generations=left), [run.baseline.program.source]
    seen = PastUsage.by_account(run.account)
    cases = Cases.from_json(run.cases)
    return for_run(run.bench, cases, settings, seeds, run.reflector_model, seen, run.against, flex=run.account.flex)


def _references(test: Load, settings: Settings, baseline: Program | None) -> Work:
    unseen = _unseen(test)
    known = (unseen.program(builtin_sources()[name]) for name in settings.references.split(",") if name)
    return sum(known, unseen.memory(baseline))


def _reworded(test: Load, baseline: Program | None) -> Work:
    """Return the cost of asking the baseline again, under the finalist's instructions."""
    return _unseen(test).answers_of(baseline) if baseline else test.answer()


def _unseen(test: Load) -> Load:
    """Return the load for a memory that may show far more than the programs that were seen."""
    unseen = copy(test)
    unseen.seen = PastUsage(test.seen.replies)
    return unseen


def for_programs(pairs: Sequence[tuple[Load, str | Program]]) -> Estimate:
    total = sum((load.program(each) if isinstance(each, str) else load.memory(each) for load, each in pairs), Work())
    return Estimate.around(total * 0.5, total)


def final_test(load: Load, seed: str, best: str, settings: Settings, baseline: Program | None = None) -> Work:
    """Return what to hold back for the final test. Token counts are guesses, so the money has a margin."""
    replayed = {"extract": uses_item(seed), "query": writes_queries(seed)}
    stages = [*touched_stages(seed, best), "logic", *(stage for stage, paid in replayed.items() if not paid)]
    need = load.program(seed) + load.program(best, stages) + load.answer(0) + _references(load, settings, baseline)
    rival = (baseline.source or builtin_sources()[NO_MEMORY]) if baseline else seed
    if "answer" in touched_stages(rival, best):
        need += _reworded(load, baseline)
    return Work(round(need.calls), cost=1.4 * (need.cost or 0))


def least_for_a_verdict(
    test: Load,
    static: Load,
    seeds: Sequence[str],
    unscored: Sequence[str],
    settings: Settings,
    *,
    children: Sequence[str] = (),
    baseline: Program | None = None,
) -> tuple[Work, Work]:
    """Return the cost of the final test with the dearest seed, and that plus the scoring of the seeds."""
    tests = [final_test(test, seed, best, settings, baseline) for seed in seeds for best in (seed, *children)]
    need = Work(max(each.calls for each in tests), cost=max(each.cost or 0 for each in tests))
    return need, sum(map(static.program, unscored), need)
