"""How near the door comes to the best throughput that a server allows. Run: python -m perf.throttle"""

import time
from concurrent.futures import ThreadPoolExecutor

from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Request
from mstar_runtime.door import Door
from mstar_runtime.endpoint import Endpoint, EndpointSettings
from tests.scripted.server import ScriptedServer, random_faults, rate_limit

CONCURRENCY = 16
LATENCY = 0.2


def ask_many(server: ScriptedServer, calls: int) -> tuple[list[str], float]:
    door = Door(Endpoint(EndpointSettings(server.url, "agent")), NoStore(), Throttle(CONCURRENCY))
    requests = [Request((Message("user", f"Question {number}"),), "answer") for number in range(calls)]
    door.ask(Request((Message("user", "Import the HTTP library before the clock starts"),), "answer"))
    started = time.monotonic()
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        texts = [reply.text for reply in pool.map(door.ask, requests)]
    return texts, calls / (time.monotonic() - started)


def measure_narrow_server(retry_after: float) -> None:
    with ScriptedServer(lambda call: call.text, latency=LATENCY, max_parallel=4) as server:
        if retry_after:
            server.busy = rate_limit(retry_after)
        _, rate = ask_many(server, 300)
    refused = len(server.calls) - len(server.answered)
    share = rate * LATENCY / 4
    print(f"4 at once, Retry-After {retry_after:g}: {rate:.1f} calls/s, {share:.0%} of the best, {refused} refused")


def measure_flaky_server() -> None:
    with ScriptedServer(lambda call: call.text, latency=LATENCY / 4) as server:
        clean, clean_rate = ask_many(server, 3000)
        server.fault = random_faults(0.2, seed=1)
        flaky, rate = ask_many(server, 3000)
    print(f"20% failing: {rate:.0f} calls/s against {clean_rate:.0f} clean; same results: {flaky == clean}")


if __name__ == "__main__":
    measure_narrow_server(retry_after=0)
    measure_narrow_server(retry_after=1)
    measure_flaky_server()
