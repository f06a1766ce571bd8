import os
import threading
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from mstar_runtime.contract import CEILING
from mstar_runtime.errors import LimitExceeded
from mstar_runtime.sandbox import Sandbox, stopwatch
from tests.runtime.sandbox.test_sandbox import echo, read, reading, sandbox

SPIN = "def spin():\n    while True: pass"
EMBED = "self.toolkit._ask('embed', texts=['a'])"


def test_a_program_cannot_work_past_its_limit():
    with pytest.raises(LimitExceeded, match=r"`read` ran past its limit of 0\.3 s of processor time"):
        read("spin()", SPIN, seconds=0.3)


def test_the_work_of_its_other_threads_counts():
    with pytest.raises(LimitExceeded, match="processor time"):
        read("import threading, time\nthreading.Thread(target=spin).start()\ntime.sleep(100)", SPIN, seconds=0.3)


def test_a_program_may_sleep_past_its_processor_limit():
    assert read("import time\ntime.sleep(0.5)\nreturn 'awake'", seconds=0.3).text == "awake"


@pytest.mark.parametrize("body", ["time.sleep(100)", f"while True: time.sleep(0.03); {EMBED}"])
def test_a_program_cannot_sleep_for_ever(body):
    with pytest.raises(LimitExceeded, match=r"ran past its limit of 1\.5 s, mostly asleep"):
        read(f"import time\n{body}", seconds=0.3)


def test_waiting_for_the_host_is_not_the_programs_time(monkeypatch):
    def slowly(result):
        threading.Event().wait(0.5)
        return result

    monkeypatch.setattr(stopwatch, "WALL_FACTOR", 1)
    with Sandbox(
        reading(f"{EMBED}\nreturn self.toolkit.llm_completion('hi')"),
        complete=lambda request: slowly(echo(request)),
        embedder=SimpleNamespace(embed=lambda texts: slowly([[1.0]])),
        ceiling=replace(CEILING, seconds=0.3),
    ) as box:
        assert box.read([{}])[0].text == "HI"


def test_waiting_for_a_processor_is_not_the_programs_time(monkeypatch):
    """It shares one processor with five busy programs, and runs for twice its wall limit."""
    monkeypatch.setattr(stopwatch, "WALL_FACTOR", 1)
    body = "import time\nend = time.monotonic() + 1\nwhile time.monotonic() < end: pass\nreturn 'done'"
    busy = reading("import threading\nthreading.Thread(target=spin).start()\nreturn ''", SPIN)
    with ExitStack() as stack:
        boxes = [stack.enter_context(each) for each in [*map(sandbox, [busy] * 5), sandbox(reading(body), seconds=0.5)]]
        for box in boxes:
            os.sched_setaffinity(box._guest.pid, {min(os.sched_getaffinity(0))})
        assert [box.read([{}])[0].text for box in boxes][-1] == "done"
