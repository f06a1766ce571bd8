import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from evolution.control import steering
from evolution.control.steering import Actor
from providers import webhooks
from providers.models import Notice
from tests.providers.spending import SMALL


def test_the_webhook_carries_a_link_and_its_failure_harms_nothing(world):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(500)

    with HTTPServer(("127.0.0.1", 0), Hook) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        webhooks.set_address(world.team, f"http://127.0.0.1:{listener.server_port}/secret", world.owner)
        run = world.evolve(world.dataset(SMALL), review="every", generations=1)
        for action in (steering.pause, steering.finish_now):
            action(run, Actor())
            world.drain()
        listener.shutdown()
    assert [each["event"] for each in received] == ["waiting", "paused", "finished"]
    assert received[0]["text"] == f"{run} is waiting for you. http://127.0.0.1:8000/runs/{run.pk}/"
    assert set(Notice.objects.values_list("result", flat=True)) == {"failed (500)"}
