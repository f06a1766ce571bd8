"""What a team has seen of a case, whichever dataset held it."""

from django.db import models

from teams.models import Team


class Exposure(models.Model):
    """A case's hash, with no text, which outlives its dataset. See benchmarks.data.exposure."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+", db_index=False)
    fingerprint = models.BigIntegerField()
    opened = models.BooleanField(default=False)  # it was once stored as an open or a practice case
    uses = models.IntegerField(default=0)  # as a sealed case

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "fingerprint"], name="one_exposure_a_fingerprint")]

    def __str__(self) -> str:
        return f"Exposure {self.fingerprint}"
