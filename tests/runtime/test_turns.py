import threading
import time

from mstar_runtime.calls.throttle import Throttle, Turn


def test_a_groups_oldest_work_goes_first_and_other_groups_keep_their_places():
    throttle, served, threads = Throttle(1), [], []

    def call(turn):
        with throttle.slot(0, turn):
            served.append((turn.group, turn.rank))

    with throttle.slot(0):
        for turn in (Turn(1, 3), Turn(2, 9), Turn(1, 2), Turn(1, 1)):
            threads.append(threading.Thread(target=call, args=(turn,)))
            threads[-1].start()
            while len(throttle._queue) < len(threads):
                time.sleep(0.001)
    for thread in threads:
        thread.join()
    assert served == [(1, 1), (2, 9), (1, 2), (1, 3)]
