from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from evolution.control.deletion import delete_run
from evolution.models import Run
from providers.billing import ledger
from providers.models import Call
from tests.installation import until

pytestmark = pytest.mark.database


def test_a_run_is_deleted_while_its_worker_writes_to_the_ledger(world):
    run = world.start()
    line = Call(team=world.team, account=run.account, status=Call.Status.REPLAYED, role="agent", stage="answer")

    def record():
        ledger.record_replays(run.account, [line])
        connection.close()

    def a_lock_is_awaited():
        if connection.vendor == "sqlite":  # it has one writer at a time
            return True
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()[0]

    def interleave(execute, sql, *details):
        """Start the worker just before the account's row goes, when its calls have been detached."""
        if sql.startswith('DELETE FROM "providers_account"') and not recording:
            recording.append(pool.submit(record))
            until(lambda: recording[0].done() or a_lock_is_awaited())
        return execute(sql, *details)

    recording = []
    with ThreadPoolExecutor(1) as pool, connection.execute_wrapper(interleave):
        delete_run(run, world.owner)
    recording[0].result()
    assert not Run.objects.exists()
