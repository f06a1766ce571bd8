"""The rows of programs, their approvals, outside memories and the team's library."""

from django.db import models
from django.urls import reverse

from teams.errors import Refused
from teams.models import Owned, Team, User
from workers.models import Worker


class MemoryService(Owned):
    """A service that speaks the memory protocol. Its address never changes, so its token goes to no other."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="memory_services")
    name = models.CharField(max_length=100)
    address = models.CharField(max_length=500)
    encrypted_token = models.TextField(default="")
    removed = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("memory-service", args=[self.pk])


class Program(Owned):
    """A memory program. Its source never changes: a patch makes a new one.

    One with a `kind` stands for an outside memory. It has no source, and can only be scored.
    """

    name = models.CharField(max_length=100)
    title = models.CharField(max_length=200)
    source = models.TextField()
    builtin = models.BooleanField(default=False)
    evolved = models.BooleanField(default=False)  # it is a generation's child
    scratch = models.BooleanField(default=False)  # a draft that was tried, which no list shows
    reported = models.JSONField(default=list)  # scores that came with a bundle, and were not measured here
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    writer = models.CharField(max_length=200, default="")  # the reflector whose patch made it
    approver = models.CharField(max_length=300, default="")  # by name, so that it outlives the run and the account
    kind = models.CharField(max_length=100, default="")
    options = models.JSONField(default=dict)  # of its kind
    service = models.ForeignKey(MemoryService, models.RESTRICT, null=True, related_name="programs")

    class Meta:
        indexes = [models.Index(fields=["team", "name"])]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("program", args=[self.pk])

    def require_source(self) -> None:
        if self.kind:
            raise Refused(f"{self} is an outside memory, with no source. It can be scored, or be a run's baseline.")


class ScratchScope(models.Model):
    """A scope that Mstar has made in an outside memory, and has yet to delete."""

    program = models.ForeignKey(Program, models.CASCADE, related_name="scratch_scopes")
    name = models.CharField(max_length=100)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="+")  # while it is in use
    kept_until = models.DateTimeField()  # where no worker is using it
    written = models.BooleanField(default=False)  # it took an episode, so "not found" does not mean deleted

    def __str__(self) -> str:
        return self.name


class Approval(Owned):
    """Lets one exact source run where the system has no sandbox."""

    sha256 = models.CharField(max_length=64, db_index=True)
    title = models.CharField(max_length=200)
    approver = models.CharField(max_length=300, default="")  # by name; no one, where all the code is Mstar's own
    basis = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")  # of what rules made it from

    def __str__(self) -> str:
        return self.title


class Entry(Owned):
    """A name in the team's library."""

    name = models.CharField(max_length=60)
    description = models.TextField(default="")
    production = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="one_entry_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def current(self) -> "Version":
        """Return the version that the name alone means: the one in production, or else the newest."""
        return self.production or max(self.versions.all(), key=lambda version: version.number)

    def version(self, label: str) -> "Version":
        """Return the version that a label means: a number, `production`, or nothing for the current one."""
        numbered = self.versions.filter(number=label[:9]).first() if label.isdecimal() else None
        version = {"": self.current, "production": self.production}.get(label, numbered)
        if version is None:
            raise Refused(f"{self} has no version {label!r}.")
        return version


class Version(Owned):
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="versions")
    number = models.IntegerField()
    program = models.ForeignKey(Program, models.RESTRICT, related_name="versions")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    snapshot = models.JSONField(null=True)  # the models, limits, system prompt and scores that it was published with

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.entry}@{self.number}"
