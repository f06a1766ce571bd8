"""Jobs and pauses as the release stored them."""

from importlib import import_module

import pytest
from django.apps import apps

from workers.models import Job, Lane

pytestmark = pytest.mark.database

migration = import_module("workers.migrations.0003_name_jobs_and_pauses")
REASONS = {
    "Paused by the cap of the team.": "person",
    "Paused by the command line.": "person",
    "The cap of 1,000 calls is reached. Raise it to go on.": "cap",
    "The next call could pass the cap of $1.00. Raise it to go on.": "cap",
    "The cap is in money, but agent has no known price. Give it one, or cap the calls too.": "cap",
    "The team's monthly cap of 5 calls is reached. Raise it to go on.": "monthly_cap",
    "The next call could pass the team's monthly cap of $1.00. Raise it to go on.": "monthly_cap",
    "The team's monthly cap is in money, but agent has no known price.": "monthly_cap",
    "The disk is full. Make room (`mstar prune` can help), and resume: nothing is lost.": "disk",
    "Mstar failed on a step (KeyError: 'cap'). The log has the details.": "failure",
    "No seed could be scored. ": "failure",
    "The final test could not be measured. ": "failure",
    "5 generations in a row failed. The last: no patch": "failure",
    "The provider says: your spending cap is reached.": "outage",
}


def test_each_released_reason_gets_its_kind(world):
    Lane.objects.bulk_create(Lane(team=world.team, paused=True, reason=reason) for reason in REASONS)
    migration.name_them(apps, None)
    assert dict(Lane.objects.values_list("reason", "pause_kind")) == REASONS


def test_a_lane_that_is_not_paused_gets_no_kind(account):
    migration.name_them(apps, None)
    assert Lane.objects.get().pause_kind == ""


def test_our_jobs_get_their_names_and_others_keep_their_paths(account):
    for path in ("benchmarks.evaluations.perform_step", "theirs.jobs.perform"):
        Job.objects.create(lane=account.lane, handler=path, subject=1)
    migration.name_them(apps, None)
    assert set(Job.objects.values_list("handler", flat=True)) == {"evaluate-step", "theirs.jobs.perform"}
