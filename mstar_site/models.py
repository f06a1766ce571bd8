from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver

from benchmarks.models import Dataset


class Submission(models.Model):
    """A form or an API request that was taken, and how it was answered. Like a session, it is in no backup."""

    key = models.CharField(max_length=64, unique=True)
    content = models.CharField(max_length=64)  # a keyed hash of what was sent
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    status = models.IntegerField(null=True)  # None while it is being handled
    location = models.TextField(default="")
    body = models.BinaryField(null=True)  # of an API's answer
    team_id = models.BigIntegerField(null=True)  # whose answer it is
    session = models.CharField(max_length=40, default="")  # the one that it began

    def __str__(self) -> str:
        return self.key


@receiver(post_delete, sender=Dataset)
def _dataset_deleted(instance: Dataset, **_: Any) -> None:
    """Drop the API's stored answers, which may quote a dataset."""
    Submission.objects.filter(team_id=instance.team_id).update(body=None)
