"""What people make beside a run."""

from django.db import models
from django.urls import reverse

from benchmarks.models import Dataset, Evaluation
from evolution.models.runs import Patch, Run
from programs.models import Program
from providers.models import Account, ModelChoice
from teams.models import Owned, User


class Draft(models.Model):
    """A person's unsubmitted edit, of a patch or of a program's child."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    program = models.ForeignKey(Program, models.CASCADE, related_name="+")
    patch = models.ForeignKey(Patch, models.CASCADE, null=True, related_name="+")
    source = models.TextField()
    title = models.CharField(max_length=200, default="")
    reason = models.TextField(default="")
    trial = models.ForeignKey(Evaluation, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Draft by {self.user}"


class Comment(Owned):
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    program = models.ForeignKey(Program, models.CASCADE, null=True, related_name="comments")
    patch = models.ForeignKey(Patch, models.CASCADE, null=True, related_name="comments")
    text = models.TextField()

    def __str__(self) -> str:
        return self.text[:50]


class Comparison(Owned):
    """Any programs on any datasets, all on the same cases."""

    name = models.CharField(max_length=200)
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    split = models.CharField(max_length=10)
    evaluations = models.ManyToManyField(Evaluation, related_name="comparisons")
    account = models.OneToOneField(Account, models.CASCADE, related_name="comparison")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("comparison", args=[self.pk])

    @property
    def members_only(self) -> bool:
        return self.evaluations.filter(bench__dataset__name__in=Dataset.names_from_stores(self.team_id)).exists()


class Share(Owned):
    """A read-only link to a program or to a run's report, for anyone who has it."""

    token = models.CharField(max_length=64, unique=True)
    program = models.ForeignKey(Program, models.CASCADE, null=True, related_name="shares")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="shares")
    with_text = models.BooleanField(default=False)  # the sharer chose to show dataset text
    with_source = models.BooleanField(default=False)  # and the source, and what models wrote about it
    page = models.TextField(default="")  # the report's HTML, as the sharer saw it
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Link to {self.program or self.run}"

    def get_absolute_url(self) -> str:
        return reverse("shared", args=[self.token])


class Play(Owned):
    """One program's answer in the playground."""

    program = models.ForeignKey(Program, models.CASCADE, related_name="+")
    agent = models.ForeignKey(ModelChoice, models.CASCADE, related_name="+")
    embedder = models.ForeignKey(ModelChoice, models.CASCADE, null=True, related_name="+")
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    text = models.TextField()
    question = models.TextField()
    result = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"Play with {self.program}"
