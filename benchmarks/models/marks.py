"""What members made of answers whose scores they were not shown."""

from django.db import models

from benchmarks.models.datasets import Case
from teams.models import Owned, User


class BlindMark(Owned):
    """A member's mark on one answer to a case, whichever program gave it. It holds no text, and goes with its case."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="+", db_index=False)
    answer_key = models.CharField(max_length=64)  # see benchmarks.overrulings
    right = models.BooleanField()
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "answer_key"], name="one_mark_an_answer")]

    def __str__(self) -> str:
        return f"Mark {self.pk}"
