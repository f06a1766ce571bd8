from django.db import models
from django.utils import timezone

from teams.models import Owned


class Worker(models.Model):
    """A process that performs jobs. Its heartbeat is the lease on every job and lane that it holds."""

    machine = models.CharField(max_length=200)  # processes that share this can see each other's ids
    pid = models.IntegerField()
    private = models.BooleanField(default=False)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Worker {self.pk}"


class Lane(Owned):
    """The jobs of one run or one evaluation, which pause together and take turns with other lanes."""

    class Pause(models.TextChoices):
        PERSON = "person"
        CAP = "cap"
        MONTHLY_CAP = "monthly_cap"
        OUTAGE = "outage"  # of a provider, a model or the sandbox
        DISK = "disk"
        FAILURE = "failure"  # of the work itself, or of Mstar

    label = models.CharField(max_length=100, default="")  # for logs
    urgent = models.BooleanField(default=False)  # a person is waiting, so it does not queue behind long work
    paused = models.BooleanField(default=False)
    pause_kind = models.CharField(max_length=20, choices=Pause.choices, default="")
    reason = models.TextField(default="")  # for people
    held_by = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="lanes")

    def __str__(self) -> str:
        return self.label

    @classmethod
    def lock(cls, pk: int) -> None:
        """Lock a lane. Every transaction that changes a lane's rows does this first, so that none can deadlock."""
        cls.objects.filter(pk=pk).update(paused=models.F("paused"))


class Job(models.Model):
    """A call of `handler(subject, lease)`. It is due while it has been asked for more often than it was served."""

    lane = models.ForeignKey(Lane, models.CASCADE, related_name="jobs")
    handler = models.CharField(max_length=100)  # a name in settings.MSTAR_JOBS
    subject = models.BigIntegerField()
    conductor = models.BooleanField(default=False)  # brief, runs even in a paused lane, and follows every other job
    asked = models.IntegerField(default=1)
    due = models.BooleanField(default=True)
    not_before = models.DateTimeField(default=timezone.now)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="jobs")
    failures = models.IntegerField(default=0)
    doing = models.CharField(max_length=200, default="")  # for people, during a long piece of it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["handler", "subject"], name="one_job_a_subject")]
        indexes = [models.Index(fields=["not_before"], condition=models.Q(due=True), name="due_jobs")]

    def __str__(self) -> str:
        return f"{self.handler}({self.subject})"
