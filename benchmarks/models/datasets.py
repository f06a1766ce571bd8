"""A dataset's versions, with their scopes, episodes and cases."""

import json
from datetime import UTC, datetime

from django.apps import apps
from django.db import models
from django.urls import reverse

from formats import tool_cases
from formats.records import ALSO_ACCEPTED, TOOL_CALLS, CaseRecord, Criterion, Span
from mstar_runtime import contract
from mstar_runtime.chat import Message
from mstar_runtime.contract import on_clock
from mstar_runtime.conversation import body_of
from mstar_runtime.masking import LEVELS, NONE
from teams.models import Membership, Owned, Role, User


def to_stored(time: datetime | None) -> datetime | None:
    """Label a time as UTC for the database. The data's own clock has no zone."""
    return time and time.replace(tzinfo=UTC)


def from_stored(time: datetime | None) -> datetime | None:
    return time and time.astimezone(UTC).replace(tzinfo=None)


class Scope(Owned):
    """The episodes of one memory. Versions of a dataset share the scopes that did not change."""

    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64)
    episode_count = models.IntegerField()
    chars = models.BigIntegerField()
    history = models.CharField(max_length=40, default="")  # see benchmarks.data.fingerprints.history_of

    def __str__(self) -> str:
        return self.name


class Episode(models.Model):
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="episodes", db_index=False)
    position = models.IntegerField()
    key = models.CharField(max_length=200)
    text = models.TextField()
    time = models.DateTimeField(null=True)
    utc_offset = models.SmallIntegerField(null=True)  # of the speaker's clock, in minutes
    outcome = models.TextField(default="")
    trail = models.TextField(default="")  # see formats.logs.trails
    metadata = models.TextField(default="{}")  # JSON as text, since PostgreSQL's type refuses NUL and respells numbers

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scope", "position"], name="one_episode_a_position")]

    def __str__(self) -> str:
        return self.key

    @property
    def record(self) -> contract.Episode:
        about = (self.local_time, self.outcome or None, self.utc_offset or 0, json.loads(self.metadata))
        return contract.Episode(self.key, self.text, *about)

    @property
    def local_time(self) -> datetime | None:
        return on_clock(from_stored(self.time), self.utc_offset)


class _Visible(models.Manager["Dataset"]):
    def get_queryset(self) -> models.QuerySet["Dataset"]:
        return super().get_queryset().filter(version__gt=0)


class Dataset(Owned):
    """One version of a dataset. New data makes the next version, and only a forgetting changes this one."""

    name = models.CharField(max_length=100)
    version = models.IntegerField()  # negative while it is being written or removed; see benchmarks.data.staging
    format = models.CharField(max_length=100)
    digest = models.CharField(max_length=64)
    scorer = models.CharField(max_length=100)
    environment = models.CharField(max_length=100, default="")
    mask = models.CharField(max_length=10, choices=[(level, level) for level in LEVELS], default=NONE)
    credit = models.TextField(default="")
    warnings = models.JSONField(default=list)
    columns = models.JSONField(null=True)  # the choices that an append remembers, on versions that a load made
    note = models.TextField(default="")  # what made this version
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    scopes = models.ManyToManyField(Scope, related_name="datasets")
    scope_count = models.IntegerField()
    episode_count = models.IntegerField()
    case_count = models.IntegerField()
    sealed_count = models.IntegerField()
    unrecorded = models.BooleanField(default=False)  # its open cases are not yet among the team's exposures

    objects = _Visible()
    with_hidden = models.Manager["Dataset"]()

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
    def members_only(self) -> bool:
        return self.name in Dataset.names_from_stores(self.team_id)

    @staticmethod
    def names_from_stores(team_id: int) -> set[str]:
        """Return the names of the team's datasets that have taken from a served memory, in any version."""
        sources = apps.get_model("benchmarks", "Source").objects  # that model imports this one
        return set(sources.filter(team=team_id).values_list("dataset__name", flat=True))

    @staticmethod
    def names_hidden_from(member: Membership) -> set[str]:
        return Dataset.names_from_stores(member.team_id) if member.role < Role.MEMBER else set()

    @property
    def open_cases(self) -> models.QuerySet["Case"]:
        """Return the cases that a search may use and a page may show."""
        return self.cases.filter(sealed=False, practice=False)


class Case(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases")
    scope = models.ForeignKey(Scope, models.CASCADE, related_name="cases")
    key = models.CharField(max_length=200)
    question = models.TextField()
    earlier = models.JSONField(default=list)  # the messages before the question, as Message.to_json gives them
    answer = models.TextField(default="")
    rubric = models.JSONField(default=list)
    evidence = models.JSONField(default=list)
    category = models.CharField(max_length=200, default="")
    time = models.DateTimeField(null=True)
    utc_offset = models.SmallIntegerField(null=True)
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
            messages=(*map(Message.from_json, self.earlier), Message("user", self.question)),
            answer=self.answer,
            rubric=tuple(Criterion(*criterion) for criterion in self.rubric),
            evidence=tuple(Span(*span) for span in self.evidence),
            category=self.category,
            time=from_stored(self.time),
            sealed=self.sealed,
            extra=self.extra,
            practice=self.practice,
            origin=self.origin,
            utc_offset=self.utc_offset,
        )

    @property
    def local_time(self) -> datetime | None:
        return on_clock(from_stored(self.time), self.utc_offset)

    @property
    def turns(self) -> list[tuple[str, str]]:
        """Return each message's role, with what it said or called."""
        return [(message.role, body_of(message)) for message in self.record.conversation]

    @property
    def also_accepted(self) -> list[str]:
        return list(self.extra.get(ALSO_ACCEPTED, ())) if self.answer else []

    @property
    def expected(self) -> str:
        if TOOL_CALLS in self.extra and (calls := self.record.expected_calls):
            return tool_cases.in_words(calls)
        if others := self.also_accepted:
            return f"{self.answer} (or: {'; '.join(others)})"
        return self.answer or "\n".join(f"[{weight:+g}] {text}" for text, weight in self.rubric)


class Opening(Owned):
    """One use of a dataset's sealed cases."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="openings")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    purpose = models.CharField(max_length=300)

    def __str__(self) -> str:
        return self.purpose
