"""The rows of a deployment. They hold no customer's text and no scope's name: those stay in its store."""

import hashlib
import secrets
from datetime import timedelta

from django.db import models
from django.urls import reverse

from benchmarks.models import Dataset
from mstar_runtime.masking import LEVELS, SECRETS
from mstar_runtime.serving.records.recalls import DAYS
from programs.models import Entry, Version
from providers.models import Account
from teams.models import Owned, User
from workers.models import Lane

PREFIX = "/memory/"
SILENCE = timedelta(seconds=10)  # after which a process is taken for dead
# The columns of a tally that count recalls by their time, each with the most milliseconds that it takes.
BUCKETS = {
    **{f"within_{most}": most for most in (10, 25, 50, 100, 250, 500, 1_000, 2_500, 10_000)},
    "slower": float("inf"),
}


def new_key() -> str:
    return secrets.token_hex(8)


class Deployment(Owned):
    """A published name and a store. Every process that serves it follows this row about once a second.

    The entry's production label says what is wanted. `live` says what is served, and moves once that is built.
    """

    entry = models.OneToOneField(Entry, models.RESTRICT, related_name="deployment")
    key = models.CharField(max_length=16, unique=True, default=new_key)  # in its url, which a renaming leaves alone
    encrypted_store = models.TextField(default="")  # a path or an address, never shown; empty is a file in MSTAR_HOME
    mask = models.CharField(max_length=10, choices=[(level, level) for level in LEVELS], default=SECRETS)
    keep_recalls_days = models.FloatField(default=DAYS)
    # Pays for serving. No job runs in its lane, since a paused lane would refuse every call.
    account = models.OneToOneField(Account, models.RESTRICT, related_name="+")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    live = models.ForeignKey(Version, models.RESTRICT, null=True, related_name="+")  # None until the first is built
    live_since = models.DateTimeField(null=True)
    previous = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")  # where a rollback goes
    building = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")
    build_account = models.ForeignKey(Account, models.SET_NULL, null=True, related_name="+")  # a child of `account`
    scopes_built = models.IntegerField(default=0)
    scopes_to_build = models.IntegerField(default=0)
    fill = models.ForeignKey(Dataset, models.SET_NULL, null=True, related_name="+")  # whose episodes are yet to go in

    dataset = models.ForeignKey(Dataset, models.SET_NULL, null=True, related_name="+")  # any version of the linked one
    flow_lane = models.ForeignKey(Lane, models.SET_NULL, null=True, related_name="+")
    flow_hours = models.IntegerField(default=24)  # between two flows into the dataset; 0 is never
    flowed_at = models.DateTimeField(null=True)

    alarm = models.CharField(max_length=20, default="")  # what the webhook was last told is wrong
    alarm_at = models.DateTimeField(null=True)  # when that was last seen

    def __str__(self) -> str:
        return self.entry.name

    def get_absolute_url(self) -> str:
        return reverse("deployment", args=[self.pk])

    @property
    def path(self) -> str:
        return PREFIX + self.key

    @property
    def url(self) -> str:
        """Return the address under which it speaks the memory protocol."""
        return self.team.link_to(self.path)

    @property
    def canary(self) -> "Canary | None":
        """Return the canary that has not ended. It may still be waiting for its build."""
        return self.canaries.filter(ended=None).select_related("candidate__entry", "control__entry").first()


class Token(models.Model):
    """A client's key to one deployment. Only its hash is kept, as `teams.accounts.hash_token` gives it."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="tokens")
    token_hash = models.CharField(max_length=64, unique=True)
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)  # a rotation sets it, so that the old and the new overlap

    def __str__(self) -> str:
        return f"Token of {self.deployment}"


class Process(models.Model):
    """One process that serves a deployment. It renews `seen_at` each second, and deletes its row when it stops."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="processes")
    host = models.CharField(max_length=200)
    pid = models.IntegerField()
    live = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")
    candidate = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")
    problem = models.TextField(default="")  # why it does not run what it should
    started_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField()  # older than SILENCE, the process was killed or cut off

    def __str__(self) -> str:
        return f"Process {self.pid} on {self.host}"


class Tally(models.Model):
    """What all processes together counted for one version in one minute. Each adds its share about once a second.

    Feedback counts once for each recall, in that recall's minute and version.
    """

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="tallies", db_index=False)
    version = models.ForeignKey(Version, models.CASCADE, related_name="+")
    minute = models.DateTimeField()
    requests = models.IntegerField(default=0)  # that reached the memory, other than health checks
    errors = models.IntegerField(default=0)  # of the requests, those that failed by no fault of the client's
    writes = models.IntegerField(default=0)
    recalls = models.IntegerField(default=0)
    degraded = models.IntegerField(default=0)
    helpful = models.IntegerField(default=0)
    unhelpful = models.IntegerField(default=0)
    calls = models.IntegerField(default=0)  # that paid models answered, for serving or for a build
    unpriced_calls = models.IntegerField(default=0)
    cost = models.FloatField(default=0)
    milliseconds = models.FloatField(default=0)  # of all its recalls
    within_10 = models.IntegerField(default=0)  # see BUCKETS; a recall is in only the first that fits
    within_25 = models.IntegerField(default=0)
    within_50 = models.IntegerField(default=0)
    within_100 = models.IntegerField(default=0)
    within_250 = models.IntegerField(default=0)
    within_500 = models.IntegerField(default=0)
    within_1000 = models.IntegerField(default=0)
    within_2500 = models.IntegerField(default=0)
    within_10000 = models.IntegerField(default=0)
    slower = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["deployment", "minute", "version"], name="one_tally_a_minute")]

    def __str__(self) -> str:
        return f"{self.version} at {self.minute:%Y-%m-%d %H:%M}"


class Canary(models.Model):
    """A trial of a candidate on a share of the scopes. Processes follow it from `started` until `ended`."""

    class Outcome(models.TextChoices):
        PROMOTED = "promoted"
        ENDED = "ended"

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="canaries")
    candidate = models.ForeignKey(Version, models.CASCADE, related_name="+")
    control = models.ForeignKey(Version, models.CASCADE, related_name="+")  # what was live when it began
    share = models.FloatField()
    salt = models.CharField(max_length=16, default=new_key)
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    started = models.DateTimeField(null=True)  # None while the candidate is being built
    ended = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=20, choices=Outcome.choices, default="")
    result = models.JSONField(null=True)  # the last comparison's numbers

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["deployment"], condition=models.Q(ended=None), name="one_canary_at_a_time"),
            models.CheckConstraint(condition=models.Q(share__gt=0, share__lt=1), name="a_canary_has_two_sides"),
        ]

    def __str__(self) -> str:
        return f"Canary of {self.candidate}"

    def takes(self, scope: str) -> bool:
        """Say whether a scope goes to the candidate. The answer is the same in every process."""
        digest = hashlib.sha256(f"{self.salt} {scope}".encode(errors="replace")).digest()
        return int.from_bytes(digest[:8]) < self.share * 2**64

    def side(self, scope: str) -> Version:
        return self.candidate if self.takes(scope) else self.control
