"""Mstar writes only in scopes of its own, and deletes them."""

import signal
import threading

import pytest
from django.utils import timezone

from baselines import scopes
from programs.models import ScratchScope
from tests.installation import until
from tests.scripted.memory_service import TOKEN
from workers.models import Job

pytestmark = pytest.mark.database


def test_each_scope_is_a_fresh_one(world, service, hers, houses):
    world.evaluate(hers, houses)
    names = {body["scope"] for body in service.bodies("episodes")}
    assert len(names) == 2
    assert all(name.startswith(scopes.PREFIX) for name in names)


def test_only_her_scopes_remain(world, service, hers, houses):
    service.scopes["house0"] = ["Hers."]
    world.evaluate(hers, houses)
    assert service.scopes == {"house0": ["Hers."]}
    assert not ScratchScope.objects.exists()


def test_a_scope_that_could_not_be_deleted_is_deleted_later(world, service, hers, houses):
    service.fault = lambda request: (403, {}) if request.route == "scopes" else None
    assert world.evaluate(hers, houses).scored
    service.fault = lambda request: None
    Job.objects.update(not_before=timezone.now())
    world.drain()
    assert service.scopes == {}
    assert not Job.objects.exists()


def test_a_404_keeps_a_written_scope_on_record_and_holds_up_no_other(world, service, hers, houses):
    service.fault = lambda request: (404, {}) if request.route == "scopes" else None
    world.evaluate(hers, houses)
    stuck = scopes.left_over().first().name
    service.fault = lambda request: (404, {}) if request.body["scope"] == stuck else None
    for _ in range(2):
        scopes.sweep(scopes.left_over())
    assert [row.name for row in ScratchScope.objects.all()] == list(service.scopes) == [stuck]


def test_a_service_that_took_no_request_leaves_nothing_to_delete(world, service, hers, houses):
    service.fault = lambda request: (401, {})
    world.evaluate(hers, houses)
    assert not ScratchScope.objects.exists()


@pytest.mark.servers
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_command_that_is_ended_leaves_no_scope_once_the_next_has_run(site, service, ending):
    ended = threading.Event()
    service.fault = lambda request: request.route == "recall" and ended.wait(30) and None
    process = site.spawn("evaluate", service.url, "--dataset", site.data, MSTAR_MEMORY_TOKEN=TOKEN)
    until(lambda: service.bodies("recall"))
    process.send_signal(ending)
    ended.set()
    process.wait()
    if ending == signal.SIGKILL:
        assert service.scopes
        site.run("evaluate", "no-memory", "--dataset", site.data, "--cases", "1")
    assert service.scopes == {}
    assert {each.authorization for each in service.received} == {f"Bearer {TOKEN}"}
