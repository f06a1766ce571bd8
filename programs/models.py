from django.db import models
from django.urls import reverse

from teams.models import Owned, User


class Program(Owned):
    """A memory program. Its source never changes: a patch makes a new one."""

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

    class Meta:
        indexes = [models.Index(fields=["team", "name"])]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("program", args=[self.pk])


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
        """What the name alone means: the production version, or else the newest."""
        return self.production or max(self.versions.all(), key=lambda version: version.number)


class Version(Owned):
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="versions")
    number = models.IntegerField()
    program = models.ForeignKey(Program, models.RESTRICT, related_name="versions")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.entry}@{self.number}"
