import multiprocessing

import pytest

from mstar_runtime.contract import Episode
from mstar_runtime.errors import SandboxUnavailable
from mstar_runtime.sandbox import launcher
from tests.runtime.sandbox.test_sandbox import NOTES, reading, sandbox

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
FORKING = multiprocessing.get_context("fork")


def succeeds_in_a_child(work):
    child = FORKING.Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


def test_a_childs_close_leaves_the_parents_program_running():
    with sandbox(reading("return 'alive'")) as box:
        assert succeeds_in_a_child(box.close)
        assert box.read([{}])[0].text == "alive"


def test_a_child_cannot_talk_to_the_parents_program():
    def write():
        with pytest.raises(SandboxUnavailable):
            box.write({}, Episode("1", "from the child"))

    with sandbox(NOTES) as box:
        before = box.snapshot()
        assert succeeds_in_a_child(write)
        assert box.snapshot() == before


def test_a_child_runs_its_own_programs_though_an_order_was_under_way():
    def work():
        box.close()
        with sandbox(reading("return 'own'")) as own:
            assert own.read([{}])[0].text == "own"

    with sandbox(NOTES) as box, launcher._running_server()._lock:
        assert succeeds_in_a_child(work)


def test_a_child_does_not_keep_the_parents_fork_server_alive(monkeypatch):
    monkeypatch.setattr(launcher, "_server", None)
    server, done = launcher._running_server(), FORKING.Event()
    child = FORKING.Process(target=done.wait)
    child.start()
    try:
        server._control.close()
        assert server.process.wait(60) == 0
    finally:
        done.set()
        child.join()
