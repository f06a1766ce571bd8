import pytest
from django.db import connection

from mstar_site.management.progress import work
from providers.billing.db_thread import on_db_thread
from teams.models import Team


def test_after_ctrl_c_in_the_middle_of_a_query_a_command_can_still_write(world):
    Team.objects.bulk_create(Team(name=name) for name in "abc")
    cursor = connection.cursor()

    def interrupted():
        cursor.execute("SELECT * FROM teams_team")
        on_db_thread(lambda: Team.objects.create(name="meanwhile"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work(world.runner, [], interrupted)
    assert Team.objects.filter(name="meanwhile").update(name="afterwards") == 1
