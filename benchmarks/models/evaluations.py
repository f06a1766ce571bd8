"""What programs scored, and what their memories held."""

from functools import cached_property

from django.db import models
from django.urls import reverse

from benchmarks import claims
from benchmarks.causes import PASS_MARK, Cause
from benchmarks.models.datasets import Case, Dataset, Scope
from benchmarks.scorers import scorer_label
from benchmarks.statistics import Interval, Mark, Marks
from mstar_runtime import contract
from mstar_runtime.analysis import uses_vectors
from programs.models import Program
from providers.choices import Cast
from providers.models import Account, ModelChoice, Source
from teams.models import Owned


class Bench(Owned):
    """All that a score depends on, but for the program and the cases. Equal ids mean comparable scores."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="benches")
    agent = models.ForeignKey(ModelChoice, models.RESTRICT, related_name="+")
    judge = models.ForeignKey(ModelChoice, models.RESTRICT, null=True, related_name="+")
    embedder = models.ForeignKey(ModelChoice, models.RESTRICT, null=True, related_name="+")  # None is the built-in one
    answerer = models.ForeignKey(ModelChoice, models.RESTRICT, null=True, related_name="+")  # None is the agent
    system_prompt = models.TextField(default="")  # empty is ours
    source_ids = models.JSONField(default=list)  # of those that programs may look things up in
    scorer = models.CharField(max_length=100)
    scorer_version = models.IntegerField(default=1)  # a corrected scorer's scores are never paired with earlier ones
    limits = models.JSONField(default=dict)  # where the ceiling is not the usual one
    attempts = models.IntegerField(default=0)  # at each practice case
    episodes = models.JSONField(null=True)  # ids, where not all are written
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"{self.agent} on {self.dataset}"

    @property
    def cast(self) -> Cast:
        return Cast(
            self.agent,
            judge=self.judge,
            embedder=self.embedder,
            answerer=self.answerer,
            system_prompt=self.system_prompt,
            sources=self.sources,
        )

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(Source.objects.filter(pk__in=self.source_ids).order_by("name"))

    @property
    def agent_in_words(self) -> str:
        return Cast(self.agent, answerer=self.answerer, system_prompt=self.system_prompt).agent_in_words

    @property
    def scorer_label(self) -> str:
        return scorer_label(self.scorer, self.scorer_version, judged=self.judge_id is not None)

    @property
    def answering(self) -> ModelChoice:
        return self.answerer or self.agent

    @property
    def ceiling(self) -> contract.Limits:
        return contract.Limits(**vars(contract.CEILING) | self.limits)


class Evaluation(Owned):
    """One program on some cases."""

    class Status(models.TextChoices):
        RUNNING = "running", "running"
        HELD = "held", "running"  # between two blocks of a race
        SCORED = "scored", "scored"
        STOPPED = "stopped", "stopped early"
        INVALID = "invalid", "failed"
        NOT_MEASURED = "not_measured", "not measured"

    program = models.ForeignKey(Program, models.CASCADE, related_name="evaluations")
    bench = models.ForeignKey(Bench, models.CASCADE, related_name="evaluations")
    account = models.ForeignKey(Account, models.CASCADE, related_name="evaluations")
    purpose = models.CharField(max_length=20)  # static, rotating, confirmation, test, reworded, try or standalone
    # The program whose instructions the agent answers under. None is the one that is scored.
    instructed_by = models.ForeignKey(Program, models.CASCADE, null=True, related_name="+")
    sealed = models.BooleanField(default=False)  # it has sealed cases
    status = models.CharField(max_length=20, choices=Status.choices, default=Status.RUNNING)
    released = models.IntegerField()  # the blocks before this one may run
    cases = models.IntegerField()
    done = models.IntegerField(default=0)
    measured = models.IntegerField(default=0)
    score = models.FloatField(null=True)
    low = models.FloatField(null=True)
    high = models.FloatField(null=True)
    values = models.JSONField(default=list)  # [case, scope, score] for each measured case
    lost = models.JSONField(default=list)  # [case, scope, faults.Loss] for each case that was tried and not measured
    seen = models.IntegerField(default=0)  # if it is sealed, the cases that were or had been open when it began
    summary = models.JSONField(default=dict)  # see benchmarks.evaluation.summary
    error = models.TextField(default="")
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.program} on {self.bench.dataset}"

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.pk])

    @property
    def members_only(self) -> bool:
        return self.bench.dataset.members_only

    @property
    def new_run_query(self) -> dict[str, int | list[int]]:
        """Return the query that fills a new run's form with the models, system prompt and sources of this score."""
        bench = self.bench
        given = {role: getattr(bench, f"{role}_id") for role in ("agent", "judge", "embedder", "answerer")}
        given |= {"prompt_of": self.pk if bench.system_prompt else None, "source": bench.source_ids}
        return {name: value for name, value in given.items() if value}

    @property
    def marks(self) -> Marks:
        return {case: Mark(scope, value) for case, scope, value in self.values}

    @property
    def scores(self) -> claims.Scores:
        return claims.Scores(self.marks, {case: scope for case, scope, _ in self.lost})

    @property
    def right(self) -> int | None:
        """Count the right answers. Return None unless it is scored, and each case either passed or failed."""
        if not (self.scored and self.values) or any(value not in (0, 1) for *_, value in self.values):
            return None
        return round((self.score or 0) * self.measured)

    @property
    def tally(self) -> str:
        """Return words like "41 of 55 right", or "" where cases score in part."""
        return "" if self.right is None else f"{self.right} of {self.measured} right"

    @property
    def assured(self) -> float:
        """Return the score that counts in a claim."""
        return self.scores.assured if self.lost and self.score is not None else self.score or 0.0

    def gain_over(self, other: "Evaluation") -> Interval | None:
        if other == self and self.values:
            return Interval(0.0, 0.0, 0.0, len(self.values))  # one measurement cannot differ from itself
        return claims.gain(other.scores, self.scores)

    @property
    def under_way(self) -> bool:
        return self.status in (self.Status.RUNNING, self.Status.HELD)

    @property
    def scored(self) -> bool:
        return self.status == self.Status.SCORED

    @property
    def interval(self) -> Interval | None:
        if self.score is None or self.low is None or self.high is None:
            return None
        return Interval(self.score, self.low, self.high, self.measured)

    @property
    def shows_cases(self) -> bool:
        """Tell whether its cases may be shown. Sealed ones show only once their test is complete."""
        return self.scored or not self.sealed

    @property
    def visible_results(self) -> models.QuerySet["CaseResult"]:
        return self.results.all() if self.shows_cases else self.results.none()

    @property
    def tokens_a_case(self) -> float:
        return float(sum(self.summary[kind]["tokens"] for kind in ("write", "read")) / max(self.measured, 1))

    @property
    def evidence_recall(self) -> float | None:
        """Return the share of evidence that the agent was shown in its own words."""
        evidence = self.summary.get("evidence", {})
        return evidence["shown"] / evidence["count"] if evidence.get("count") else None

    @property
    def recall_chars(self) -> int | None:
        """Return the mean size of a recall, before any cut."""
        recalls = self.summary.get("recall", {})
        return round(recalls["chars"] / recalls["count"]) if "chars" in recalls and recalls["count"] else None

    @property
    def unmetered(self) -> bool:
        """Tell whether it scored an outside memory whose own calls Mstar cannot see."""
        return bool(self.summary.get("read", {}).get("unmetered"))

    @property
    def write_cost(self) -> dict[str, float | None] | None:
        return self._mean_cost("write")

    @property
    def read_cost(self) -> dict[str, float | None] | None:
        """Return the mean cost of a read, the agent's query and answer included."""
        return self._mean_cost("read")

    @property
    def whole_write(self) -> dict[str, float | None] | None:
        """Return `write_cost` with a program's own time added, to compare with an outside memory's."""
        return self._with_own_time(self.write_cost, "write")

    @property
    def whole_read(self) -> dict[str, float | None] | None:
        return self._with_own_time(self.read_cost, "recall")

    @property
    def times(self) -> dict[str, float | None]:
        """Return the mean seconds of a recall and a write.

        There are none where a warm cache may have done the work, or the flex tier, which is slower than serving.
        """
        if uses_vectors(self.program.source):
            return {}
        costs = {kind: self._with_own_time(self._mean_cost(kind), kind) for kind in ("recall", "write")}
        return {
            kind: cost["seconds"] for kind, cost in costs.items() if cost and not self.summary[kind].get("flex_calls")
        }

    @property
    def serving_costs(self) -> dict[str, float]:
        """Return mean costs in service. A read's calls leave out the answer, and its tokens include the context."""
        write, read = self._mean_cost("write") or {}, self._mean_cost("recall") or {}
        costs = {"write_calls": write.get("calls"), "read_calls": read.get("calls"), "read_tokens": read.get("tokens")}
        return {name: round(cost, 9) for name, cost in costs.items() if cost is not None}

    def _with_own_time(self, cost: dict[str, float | None] | None, kind: str) -> dict[str, float | None] | None:
        if not (cost and (own := self.summary.get("own_seconds"))):
            return cost
        return cost | {"seconds": (cost["seconds"] or 0) + own[kind] / self.summary[kind]["count"]}

    def _mean_cost(self, kind: str) -> dict[str, float | None] | None:
        spend = self.summary.get(kind, {})
        if not spend.get("count"):
            return None
        names = ("calls", "tokens", "seconds", "cost", "machine_seconds")
        means = {name: spend[name] / spend["count"] for name in names if name in spend}
        if self.unmetered:
            return dict.fromkeys(means) | {"seconds": means["seconds"]}
        return means | {"cost": None} if spend["unpriced"] else means


class Step(models.Model):
    """Cases of one scope, which share one build of the memory."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="steps")
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="+")
    block = models.IntegerField()
    cases = models.JSONField()
    summary = models.JSONField(null=True)  # None until it is done

    def __str__(self) -> str:
        return f"Step {self.pk}"


class CaseResult(models.Model):
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="results")
    score = models.FloatField(null=True)  # None is not measured
    cause = models.CharField(max_length=20, default="")
    answer = models.TextField(default="")
    trace = models.JSONField()  # see benchmarks.traces

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluation", "case"], name="one_result_a_case")]

    def __str__(self) -> str:
        return f"Result {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("result", args=[self.pk])

    @property
    def failed(self) -> bool:
        return self.score is not None and self.score < PASS_MARK

    @cached_property
    def cause_label(self) -> str:
        return Cause(self.cause).label if self.cause else ""


class Rehearsal(Owned):
    """How much evidence a source showed on some cases. It only saves time."""

    bench = models.ForeignKey(Bench, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    shares = models.JSONField()  # [case, share]
    chars = models.FloatField()
    rank = models.FloatField(null=True)  # None in a row from before there was this measure
    ranked = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Rehearsal {self.pk}"


class Inspection(Owned):
    """A look inside one scope's memory: what it holds, or what it makes of a question."""

    program = models.ForeignKey(Program, models.CASCADE, related_name="+")
    bench = models.ForeignKey(Bench, models.CASCADE, related_name="+")
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="+")
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    question = models.TextField(default="")
    result = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"Inside {self.program} for {self.scope}"


class StoredRow(models.Model):
    inspection = models.ForeignKey(Inspection, models.CASCADE, related_name="rows")
    store = models.IntegerField()
    cells = models.JSONField()
    text = models.TextField()  # for searching

    def __str__(self) -> str:
        return f"Row {self.pk}"
