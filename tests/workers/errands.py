"""A job that does whatever a test gives it."""

from workers import jobs
from workers.models import Job

WORK = []


def perform(subject, lease):
    WORK[subject](lease)


def ask(lane, work):
    WORK.append(work)
    jobs.request(lane, perform, len(WORK) - 1)
    return Job.objects.latest("pk")
