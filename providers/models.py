from django.db import models
from django.urls import reverse

from mstar_runtime.chat import BUILTIN, BUILTIN_INT8, BUILTIN_MULTILINGUAL
from teams.models import Owned
from workers.models import Lane

BUILTIN_READER = "google/flan-t5-base"
_BUILTIN_LABELS = {
    BUILTIN_READER: "built-in reader (flan-t5-base)",
    BUILTIN: "built-in English embedder, fp32",
    BUILTIN_INT8: "built-in English embedder",
    BUILTIN_MULTILINGUAL: "built-in multilingual embedder",
}
_SUMMED = ("status", "cost", "input_tokens", "output_tokens", "count")


class Connection(Owned):
    """An OpenAI-compatible endpoint."""

    name = models.CharField(max_length=200)
    base_url = models.CharField(max_length=500)
    encrypted_key = models.TextField(default="")
    azure_api_version = models.CharField(max_length=40, default="")
    quirks = models.JSONField(default=dict)  # for each model, what the endpoint has been found to refuse
    provider = models.CharField(max_length=40, default="other")
    from_environment = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name


class ModelChoice(Owned):
    """A model with its options. Never changed, and never stored twice, so equal ids mean equal models."""

    connection = models.ForeignKey(Connection, models.RESTRICT, null=True, related_name="choices")
    name = models.CharField(max_length=200)
    options = models.JSONField(default=dict)
    digest = models.CharField(max_length=64, unique=True)
    offered = models.BooleanField(default=True)  # in forms

    def __str__(self) -> str:
        return _BUILTIN_LABELS.get(self.name, self.name) if self.builtin else self.name

    @property
    def label(self) -> str:
        options = [
            f"{name.replace('_', ' ')} {value}"
            for name, value in self.options.items()
            if name not in ("embedding", "extra_body")
        ]
        return f"{self} ({', '.join([str(self.connection), *options])})" if self.connection else str(self)

    @property
    def builtin(self) -> bool:
        return self.connection_id is None

    @property
    def pace(self) -> "Pace | None":
        return Pace.objects.filter(connection=self.connection_id, model=self.name).first()


class Source(Owned):
    """Where a program may look things up. Its address never changes, so equal ids mean equal sources."""

    name = models.CharField(max_length=60)
    host = models.CharField(max_length=300)
    encrypted_address = models.TextField()
    from_environment = models.BooleanField(default=False)
    removed = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("source", args=[self.pk])

    @property
    def label(self) -> str:
        return f"{self.name} ({self.host})"


class Price(Owned):
    """A team's own price for a model, in US dollars for a million tokens. It overrides the price library."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="prices")
    model = models.CharField(max_length=200)
    input = models.FloatField()
    cached_input = models.FloatField(null=True)
    output = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "model"], name="one_price_a_model")]

    def __str__(self) -> str:
        return f"Price of {self.model}"


class Tally(Owned):
    """What counts against a cap. People are shown `spent`."""

    cost = models.FloatField(default=0)
    reserved_cost = models.FloatField(default=0)  # of `cost`: the worst case of calls in flight or never answered
    calls = models.IntegerField(default=0)
    unpriced_calls = models.IntegerField(default=0)

    class Meta:
        abstract = True

    @property
    def spent(self) -> float:
        return max(round(self.cost - self.reserved_cost, 9), 0)


class Account(Tally):
    """What one piece of work may spend, and has spent."""

    lane = models.OneToOneField(Lane, models.CASCADE, related_name="account")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")  # whose cap also binds it
    dataset_id = models.BigIntegerField(null=True, db_index=True)  # whose text its work holds
    max_cost = models.FloatField(null=True)
    max_calls = models.IntegerField(null=True)
    held_cost = models.FloatField(default=0)  # of the cap, for a run's final test
    held_calls = models.IntegerField(default=0)
    replays = models.IntegerField(default=0)
    flex = models.BooleanField(default=False)  # nobody waits for its jobs, so they may use the slower, cheaper tier

    def __str__(self) -> str:
        return f"Account of {self.lane}"


class Month(Tally):
    """A team's calls to endpoints in one calendar month (UTC)."""

    start = models.DateField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "start"], name="one_tally_a_month")]

    def __str__(self) -> str:
        return f"{self.start:%B %Y}"


class StoredReply(Owned):
    key = models.CharField(max_length=64, unique=True)
    dataset_id = models.BigIntegerField(null=True, db_index=True)  # whose text it may hold
    model = models.CharField(max_length=200)
    stage = models.CharField(max_length=20)
    messages = models.JSONField()
    text = models.TextField()
    tool_calls = models.JSONField(default=list)
    original = models.TextField(default="")  # see `Reply.original`
    usage = models.JSONField()
    warnings = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"{self.stage} reply of {self.model}"


class Call(Owned):
    """A line of the ledger. It outlives the run and the dataset that it was made for, and holds none of their text."""

    class Status(models.TextChoices):
        RESERVED = "reserved"  # in flight, or killed in flight: it counts at its worst case
        ANSWERED = "answered"
        LOST = "lost"  # timed out or cut off, so the provider may have billed it: it counts at its worst case
        FAILED = "failed"  # refused by the provider, and free
        REPLAYED = "replayed"  # served from stored replies; `cost` is what that saved

    account = models.ForeignKey(Account, models.SET_NULL, null=True, related_name="ledger", db_index=False)
    month = models.ForeignKey(Month, models.CASCADE, null=True, related_name="+", db_index=False)
    worker_id = models.BigIntegerField(null=True)  # once it is gone, a reserved call was killed in flight
    connection_id = models.BigIntegerField(null=True)
    program_id = models.BigIntegerField(null=True)
    role = models.CharField(max_length=20)
    stage = models.CharField(max_length=20)
    model = models.CharField(max_length=200)
    effort = models.CharField(max_length=20, default="")  # of its reasoning, where one was asked for
    status = models.CharField(max_length=20, choices=Status.choices)
    key = models.CharField(max_length=64, default="")
    count = models.IntegerField(default=1)  # replays are written in bulk
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(null=True)
    seconds = models.FloatField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["team"], condition=models.Q(status="reserved"), name="reserved_calls"),
            # The Spend pages add these up in the order in which they lie, with no sort and no look at the table.
            models.Index(fields=["month", "model", "role", *_SUMMED], name="calls_of_a_month"),
            models.Index(fields=["account", "program_id", "role", "stage", *_SUMMED], name="calls_of_an_account"),
        ]

    def __str__(self) -> str:
        return f"{self.stage} call to {self.model}"


class Pace(models.Model):
    """How fast all workers together may call a model. It shapes no reply, so it can change at any time."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+")
    model = models.CharField(max_length=200)
    concurrency = models.IntegerField(null=True)
    per_minute = models.IntegerField(null=True)
    next_at = models.FloatField(default=0)  # seconds since 1970

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "model"], name="one_pace_a_model")]

    def __str__(self) -> str:
        return f"Pace of {self.model}"


class Notice(Owned):
    """A message for the team's webhook."""

    body = models.JSONField()
    result = models.CharField(max_length=100, default="")

    def __str__(self) -> str:
        return str(self.body["text"])
