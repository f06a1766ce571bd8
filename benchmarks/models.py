from datetime import UTC, datetime
from functools import cached_property

from django.db import models
from django.urls import reverse

from benchmarks.causes import PASS_MARK, Cause
from benchmarks.records import CaseRecord, Criterion, Span
from benchmarks.statistics import Interval, Mark, Marks
from mstar_runtime import contract
from mstar_runtime.chat import Message
from programs.models import Program
from providers.models import Account, ModelChoice
from teams.models import Owned, User
from workers.models import Lane


def to_stored(time: datetime | None) -> datetime | None:
    """The data's clock has no zone. It is stored as if it were UTC."""
    return time and time.replace(tzinfo=UTC)


def from_stored(time: datetime | None) -> datetime | None:
    return time and time.astimezone(UTC).replace(tzinfo=None)


class Scope(Owned):
    """The episodes of one memory. Versions of a dataset share the scopes that did not change."""

    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64)
    episode_count = models.IntegerField()
    chars = models.BigIntegerField()

    def __str__(self) -> str:
        return self.name


class Episode(models.Model):
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="episodes", db_index=False)
    position = models.IntegerField()
    key = models.CharField(max_length=200)
    text = models.TextField()
    time = models.DateTimeField(null=True)
    outcome = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "position"], name="one_episode_a_position")]

    def __str__(self) -> str:
        return self.key

    @property
    def record(self) -> contract.Episode:
        return contract.Episode(self.key, self.text, from_stored(self.time), self.outcome or None)


class Dataset(Owned):
    """One version of a dataset. It never changes: new data makes the next version."""

    name = models.CharField(max_length=100)
    version = models.IntegerField()
    format = models.CharField(max_length=100)
    digest = models.CharField(max_length=64)
    scorer = models.CharField(max_length=100)
    environment = models.CharField(max_length=100, default="")
    credit = models.TextField(default="")
    warnings = models.JSONField(default=list)
    note = models.TextField(default="")  # what made this version
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    scopes = models.ManyToManyField(Scope, related_name="datasets")
    scope_count = models.IntegerField()
    episode_count = models.IntegerField()
    case_count = models.IntegerField()
    sealed_count = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "name", "version"], name="one_dataset_a_version")]

    def __str__(self) -> str:
        return self.name if self.version == 1 else f"{self.name}@{self.version}"

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.pk])

    @property
    def versions(self) -> models.QuerySet["Dataset"]:
        return Dataset.objects.filter(team=self.team_id, name=self.name).order_by("version")

    @property
    def open_cases(self) -> models.QuerySet["Case"]:
        """Those that a search may use and a page may show."""
        return self.cases.filter(sealed=False, practice=False)


class Case(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases")
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="cases")
    key = models.CharField(max_length=200)
    question = models.TextField()
    earlier = models.JSONField(default=list)  # the messages before the question, as [role, content]
    answer = models.TextField(default="")
    rubric = models.JSONField(default=list)
    evidence = models.JSONField(default=list)
    category = models.CharField(max_length=200, default="")
    time = models.DateTimeField(null=True)
    sealed = models.BooleanField()
    practice = models.BooleanField(default=False)
    origin = models.CharField(max_length=300, default="")
    extra = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.key

    @property
    def record(self) -> CaseRecord:
        return CaseRecord(
            scope=self.scope.name,
            id=self.key,
            messages=(*(Message(*message) for message in self.earlier), Message("user", self.question)),
            answer=self.answer,
            rubric=tuple(Criterion(*criterion) for criterion in self.rubric),
            evidence=tuple(Span(*span) for span in self.evidence),
            category=self.category,
            time=from_stored(self.time),
            sealed=self.sealed,
            extra=self.extra,
            practice=self.practice,
            origin=self.origin,
        )

    @property
    def expected(self) -> str:
        return self.answer or "\n".join(f"[{weight:+g}] {text}" for text, weight in self.rubric)


class Opening(Owned):
    """One use of a dataset's sealed cases."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="openings")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    purpose = models.CharField(max_length=300)

    def __str__(self) -> str:
        return self.purpose


class Bench(Owned):
    """All that a score depends on, but for the program and the cases. Equal ids mean comparable scores."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="benches")
    agent = models.ForeignKey(ModelChoice, models.RESTRICT, related_name="+")
    judge = models.ForeignKey(ModelChoice, models.RESTRICT, null=True, related_name="+")
    embedder = models.ForeignKey(ModelChoice, models.RESTRICT, null=True, related_name="+")  # None is the built-in one
    scorer = models.CharField(max_length=100)
    limits = models.JSONField(default=dict)  # where the ceiling is not the usual one
    attempts = models.IntegerField(default=0)  # at each practice case
    episodes = models.JSONField(null=True)  # ids, where not all are written
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"{self.agent} on {self.dataset}"

    @property
    def ceiling(self) -> contract.Limits:
        return contract.Limits(**vars(contract.CEILING) | self.limits)


class Evaluation(Owned):
    """One program on some cases."""

    class Status(models.TextChoices):
        RUNNING = "running", "running"
        HELD = "held", "held"  # between two blocks of a race
        SCORED = "scored", "scored"
        STOPPED = "stopped", "stopped early"
        INVALID = "invalid", "invalid"
        NOT_MEASURED = "not_measured", "not measured"

    program = models.ForeignKey(Program, models.CASCADE, related_name="evaluations")
    bench = models.ForeignKey(Bench, models.CASCADE, related_name="evaluations")
    account = models.ForeignKey(Account, models.CASCADE, related_name="evaluations")
    purpose = models.CharField(max_length=20)  # static, rotating, confirmation, test, try or standalone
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
    summary = models.JSONField(default=dict)  # see benchmarks.summary
    error = models.TextField(default="")
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.program} on {self.bench.dataset}"

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.pk])

    @property
    def marks(self) -> Marks:
        return {case: Mark(scope, value) for case, scope, value in self.values}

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
        """Sealed cases show only once their test is complete."""
        return self.scored or not self.sealed

    @property
    def visible_results(self) -> models.QuerySet["CaseResult"]:
        return self.results.all() if self.shows_cases else self.results.none()

    @property
    def tokens_a_case(self) -> float:
        return float(sum(self.summary[kind]["tokens"] for kind in ("write", "read")) / max(self.done, 1))

    @property
    def evidence_recall(self) -> float | None:
        """The share of evidence that the agent was shown in its own words."""
        evidence = self.summary.get("evidence", {})
        return evidence["shown"] / evidence["count"] if evidence.get("count") else None

    @property
    def write_cost(self) -> dict[str, float | None] | None:
        return self._each("write")

    @property
    def read_cost(self) -> dict[str, float | None] | None:
        """With the agent's query and answer."""
        return self._each("read")

    def _each(self, kind: str) -> dict[str, float | None] | None:
        spend = self.summary.get(kind, {})
        if not spend.get("count"):
            return None
        means = {name: spend[name] / spend["count"] for name in ("calls", "tokens", "seconds", "cost")}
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


class Upload(Owned):
    """Files, or a benchmark to fetch, on their way to becoming a dataset."""

    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    lane = models.OneToOneField(Lane, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    benchmark = models.CharField(max_length=40, default="")
    options = models.JSONField(default=dict)
    progress = models.FloatField(null=True)  # None unless it is being imported
    error = models.TextField(default="")
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return self.name


class UploadedFile(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="files")
    name = models.CharField(max_length=200)
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.name


class Drafting(Owned):
    """Cases that a model is drafting, until a person accepts some."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    model = models.ForeignKey(ModelChoice, models.CASCADE, related_name="+")
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    episodes = models.JSONField()
    done = models.IntegerField(default=0)
    drafts = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Drafts for {self.dataset}"

    @property
    def finished(self) -> bool:
        return self.done >= len(self.episodes)
