from django.db import models

from teams.models import Owned, User


class Program(Owned):
    """A memory program. Its source never changes: a patch makes a new one."""

    name = models.CharField(max_length=100)
    title = models.CharField(max_length=200)
    source = models.TextField()
    builtin = models.BooleanField(default=False)
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    writer = models.CharField(max_length=200, default="")  # the reflector whose patch made it
    approver = models.CharField(max_length=300, default="")  # by name, so that it outlives the run and the account

    class Meta:
        indexes = [models.Index(fields=["team", "name"])]

    def __str__(self) -> str:
        return self.name
