"""What work will cost before it is begun: calls, tokens, money and time, each as a range."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from django.db.models import Sum
from django.db.models.functions import Length

from benchmarks.evaluation.benches import MAX_PRACTICE_CASES
from benchmarks.models import Bench, Scope
from benchmarks.scorers import SCORERS
from evolution.models import Run
from evolution.search.cases import Cases
from evolution.settings import Settings
from mstar_runtime.analysis import methods_that_call_a_model, uses_item, writes_queries
from mstar_runtime.chat import CHARS_A_TOKEN, Usage
from programs.catalogue import builtin_sources
from programs.stages import asked_limits
from providers.billing.prices import price_of
from providers.doors import concurrency_of
from providers.models import Account, ModelChoice

GAME_STEPS = 30
SPREAD = 3  # the top of a range of calls is at most this many times its bottom
BRIEF = Usage(7_000, 2_500, seconds=60)
# Tokens in and out beyond a call's own text, and its seconds on an endpoint and on the built-in reader.
CALLS = {
    "extract": (200, 150, 3.0, 1.0),
    "query": (150, 40, 1.5, 0.0),
    "answer": (80, 40, 1.5, 0.6),
    "judge": (500, 90, 2.0, 0.0),
}


@dataclass(frozen=True)
class Work:
    calls: float = 0
    tokens: float = 0
    cost: float | None = 0  # None is unknown
    seconds: float = 0

    def __add__(self, other: "Work") -> "Work":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Work(self.calls + other.calls, self.tokens + other.tokens, cost, self.seconds + other.seconds)

    def __mul__(self, times: float) -> "Work":
        if not times:
            return Work()  # free, even at an unknown price
        cost = None if self.cost is None else self.cost * times
        return Work(self.calls * times, self.tokens * times, cost, self.seconds * times)

    @classmethod
    def of(cls, model: ModelChoice, usage: Usage, parallel: int) -> Self:
        return cls(1, usage.input_tokens + usage.output_tokens, price_of(model)(usage), usage.seconds / parallel)


@dataclass(frozen=True)
class Estimate:
    low: Work
    high: Work

    @classmethod
    def around(cls, low: Work, high: Work) -> Self:
        """Token counts and latency are guesses, so their ranges are wider than that of the calls."""
        bottom = Work(int(low.calls), int(low.tokens * 0.6), low.cost and low.cost * 0.6, low.seconds * 0.5)
        return cls(
            bottom, Work(round(high.calls), int(high.tokens * 1.4), high.cost and high.cost * 1.4, high.seconds * 2)
        )

    def to_json(self) -> dict[str, list[float] | None]:
        pairs = {name: [value, vars(self.high)[name]] for name, value in vars(self.low).items()}
        return {name: None if None in pair else [round(value, 4) for value in pair] for name, pair in pairs.items()}


class Load:
    """What each stage costs on some cases."""

    def __init__(self, bench: Bench, case_ids: Sequence[int]) -> None:
        self._bench, self.cases = bench, len(case_ids)
        rows = bench.dataset.cases.filter(pk__in=case_ids[:20_000])
        scopes = Scope.objects.filter(pk__in=rows.values("scope")).aggregate(
            count=Sum("episode_count"), chars=Sum("chars")
        )
        self._scopes = rows.values("scope").distinct().count()
        self.episodes = min(scopes["count"] or 0, len(bench.episodes) if bench.episodes else 10**9)
        self._episode_chars = (scopes["chars"] or 0) / max(scopes["count"] or 0, 1)
        self._question_chars = (rows.aggregate(chars=Sum(Length("question")))["chars"] or 0) / max(self.cases, 1)
        sample = [case.record for case in rows.select_related("scope")[:50]] if bench.judge else []
        self._judge_calls = sum(map(SCORERS[bench.scorer].judge_calls, sample)) / max(len(sample), 1)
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
        one = self._call("answer", self._question_chars + context_chars) * steps
        return (one + self._call("judge", self._question_chars) * self._judge_calls) * (self.cases + self._attempts)

    def program(self, source: str, stages: Sequence[str] = ("extract", "query", "logic")) -> Work:
        """At most, where only these stages differ from a program that was already evaluated here."""
        limits = asked_limits(source)
        total = self.answer(min(limits["read_chars"], self._bench.ceiling.read_chars))
        total += self.extract * (uses_item(source) and "extract" in stages)
        total += self.query * (writes_queries(source) and "query" in stages)
        if set(stages) != {"answer"}:
            occasions = {"write": self.episodes, "read": self.cases, "consolidate": self._scopes}
            calls = sum(occasions[method] * limits[f"{method}_calls"] for method in methods_that_call_a_model(source))
            total += self._call("extract", 6_000) * calls
        return total

    def rehearsal(self, source: str) -> Work:
        return (
            self.program(source)
            + self.answer(min(asked_limits(source)["read_chars"], self._bench.ceiling.read_chars)) * -1
        )

    def _call(self, kind: str, chars: float) -> Work:
        model = (self._bench.judge if kind == "judge" else None) or self._bench.agent
        sent, received, remote, local = CALLS[kind]
        usage = Usage(int(sent + chars / CHARS_A_TOKEN), received, seconds=local if model.builtin else remote)
        return Work.of(model, usage, concurrency_of(model))


def for_run(
    bench: Bench, cases: Cases, settings: Settings, seeds: Sequence[str], reflector: ModelChoice | None
) -> Estimate:
    """From a search whose patches change little that is paid for, to one whose patches change most of it."""
    static, test = Load(bench, cases.static), Load(bench, cases.test)
    fresh, confirm = Load(bench, cases.rotating[: settings.rotating]), Load(bench, cases.confirm[: settings.confirm])
    patch = Work.of(reflector, BRIEF, settings.width) if reflector else Work()
    fixed = sum(map(static.program, seeds), test.program(seeds[0]) + test.answer(0) + _references(test, settings))
    each = patch + fresh.query + fresh.answer()
    low = fixed * 0.8 + (each + static.answer() * 0.35) * settings.generations * (1 if reflector else 0.5)
    steps = settings.tool_steps
    longer = replace(BRIEF, input_tokens=BRIEF.input_tokens + 1_000 * steps, output_tokens=800, seconds=20)
    tools = (
        (Work.of(reflector, longer, settings.width) + static.answer() * (4 / max(static.cases, 1))) * steps
        if reflector
        else Work()
    )
    rewrites = (static.query * 0.5 + static.extract * 0.5 + patch) if reflector else Work()
    child = static.answer() + rewrites + (confirm.answer() * 2 + confirm.query) * 0.3
    high = (
        fixed
        + test.answer()
        + (test.query + test.extract) * bool(reflector)
        + (each + tools + child) * settings.generations
    )
    excess = (high.calls / max(low.calls, 1) / SPREAD) ** 0.5
    return Estimate.around(low * excess * 1.01, high * (1 / excess)) if excess > 1 else Estimate.around(low, high)


def _references(test: Load, settings: Settings) -> Work:
    return sum((test.program(builtin_sources()[name]) for name in settings.references.split(",") if name), Work())


def for_programs(pairs: Sequence[tuple[Load, str]]) -> Estimate:
    total = sum((load.program(source) for load, source in pairs), Work())
    return Estimate.around(total * 0.5, total)


def final_test(load: Load, seed: str, settings: Settings, *, rules: bool) -> Work:
    """What is held back for it. Token counts are guesses, so the money has a margin."""
    best = load.extract * (not rules) + load.query + load.answer()
    need = load.program(seed) + best + load.answer(0) + _references(load, settings)
    return Work(round(need.calls), cost=1.4 * (need.cost or 0))


def hold_back(run: Run) -> None:
    """Keep enough of the cap for the final test. A cap too small to reach the test has nothing to keep it for."""
    account, cases = Account.objects.get(pk=run.account_id), Cases.from_json(run.cases)
    if account.max_cost is None and account.max_calls is None:
        return
    seed = (run.baseline or run.candidates.earliest("pk")).program.source
    need = final_test(Load(run.test_bench, cases.test), seed, run.settings, rules=run.reflector == Run.Reflector.RULES)
    seeds = [] if run.baseline else [each.program.source for each in run.candidates.filter(evaluation__score=None)]
    least = sum(map(Load(run.bench, cases.static).program, seeds), need)
    Account.objects.filter(pk=account.pk).update(
        held_calls=need.calls if account.calls + least.calls <= (account.max_calls or 0) else 0,
        held_cost=need.cost if account.cost + (least.cost or 0) <= (account.max_cost or 0) else 0,
    )
