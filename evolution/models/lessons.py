"""The lines of a run's page of lessons."""

from django.db import models

from evolution.models.runs import Run


class Lesson(models.Model):
    """One lesson. It keeps its generations, so that a brief's page never depends on which job finished first."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="lessons")
    text = models.TextField()
    by_person = models.BooleanField(default=False)
    learned = models.IntegerField(default=0)  # in this generation; 0 if it was inherited, or a person wrote it
    unlearned = models.IntegerField(null=True)  # the generation whose reflector took it back

    def __str__(self) -> str:
        return self.text
