"""Data on its way into a dataset."""

from typing import Any

from django.db import models

from benchmarks.models.datasets import Dataset
from providers.models import Account, ModelChoice
from teams.models import Owned, User
from workers.models import Lane


class Upload(Owned):
    """Files, or a benchmark to fetch, on their way to becoming a dataset."""

    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    lane = models.OneToOneField(Lane, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    benchmark = models.CharField(max_length=40, default="")
    options = models.JSONField(default=dict)
    append = models.BooleanField(default=False)
    outcome = models.JSONField(default=list)  # what the import did, in sentences
    progress = models.FloatField(null=True)  # None unless it is being imported
    error = models.TextField(default="")
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return self.name


class UploadedFile(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="files")
    name = models.CharField(max_length=200)
    data = models.BinaryField()
    continues = models.BooleanField(default=False)  # it is the next part of the row before

    def __str__(self) -> str:
        return self.name


class Source(Owned):
    """A served memory's store that a dataset has taken from. See intake.production.register."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")  # any of its versions
    identity = models.CharField(max_length=64, default="")
    place = models.CharField(max_length=64, default="")
    recorded = models.BooleanField(default=True)  # when it was last read, the store kept a record of each forgetting
    register = models.JSONField(default=dict)
    revision = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"A source of {self.dataset.name}"


class Tombstone(Owned):
    """The hash of something that the team has forgotten. See benchmarks.data.forgotten."""

    mark = models.CharField(max_length=40)
    until = models.DateTimeField()  # what is said later may enter
    dataset = models.CharField(max_length=100, default="")  # the name of the only dataset that it holds for

    def __str__(self) -> str:
        return self.mark


class Drafting(Owned):
    """Cases that a model is drafting, until a person accepts some. With no model, questions that need an answer."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    model = models.ForeignKey(ModelChoice, models.CASCADE, null=True, related_name="+")
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    episodes = models.JSONField()  # what each try starts from; see intake.drafting.planning.Try
    done = models.IntegerField(default=0)
    wanted = models.IntegerField(default=0)  # it ends at so many drafts, or when the tries run out
    drafts = models.JSONField(default=list)  # of a reviewed one, only "closed" (its key) and "kind" are left
    dropped = models.JSONField(default=dict)  # how many tries gave no draft, by reason
    reviewed = models.IntegerField(default=0)  # so many of the first drafts have been accepted or passed over

    def __str__(self) -> str:
        return f"Drafts for {self.dataset}"

    @property
    def finished(self) -> bool:
        return self.done >= len(self.episodes) or len(self.drafts) >= self.wanted

    @property
    def waiting(self) -> dict[int, dict[str, Any]]:
        """Return the drafts that no one has reviewed, each under a number that never changes."""
        numbered = enumerate(self.drafts[self.reviewed :], self.reviewed + 1)
        return {number: draft for number, draft in numbered if "closed" not in draft}
