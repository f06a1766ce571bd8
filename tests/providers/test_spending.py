import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.db.models import Sum

from benchmarks.data import datasets
from evolution.control import steering
from evolution.control.steering import Actor
from mstar_runtime.chat import Message, Request, Usage
from mstar_runtime.errors import Unavailable
from providers import connections, keys, probing, webhooks
from providers.billing import spending
from providers.billing.caps import Caps, set_monthly_caps
from providers.billing.ledger import Charge, open_account, this_month
from providers.billing.prices import price_of
from providers.choices import Cast, choose
from providers.doors import open_door
from providers.models import Call, Connection, Notice
from teams.errors import Refused
from tests.scripted import server as faults
from tests.scripted.models import rows
from tests.world import KEY, World, outcome

SMALL = rows(2, 9)


@pytest.mark.parametrize("seed", range(4))
def test_spend_never_passes_the_cap_with_calls_at_once_and_kills(world, seed):
    world.price(100)
    draw, cap = random.Random(seed), 0.6 + seed / 5
    account = open_account(world.team, "test", max_cost=cap)
    world.server.latency, world.script.toolkit = 0.01, lambda prompt: "word " * (len(prompt) % 150 + 1)
    killed, peaks = set(draw.sample(range(40), 4)), []

    def call(number):
        request = Request((Message("user", f"{number} " * (10 + number)),), "answer", max_tokens=200)
        with suppress(Unavailable):
            if number in killed:  # reserved, and then never heard of again
                door.store.reserve("killed", request, Usage(500, 200))
            else:
                door.ask(request)

    with open_door(world.agent, "agent", Charge(account)) as door, ThreadPoolExecutor(12) as pool:
        for _ in pool.map(call, range(90)):
            account.refresh_from_db()
            peaks.append(account.cost)
    assert cap - 0.1 < max(peaks) <= cap
    assert Call.objects.filter(status="answered").count() == len(world.server.answered)
    assert (
        account.cost
        == pytest.approx(Call.objects.aggregate(sum=Sum("cost"))["sum"])
        == pytest.approx(this_month(world.team.pk).cost)
    )
    lost = Call.objects.filter(key="killed").count()
    assert (lost > 0, spending.unanswered(Call.objects.all())) == (
        True,
        {"calls": lost, "reserved": pytest.approx(0.07 * lost)},
    )


def test_a_cap_pauses_with_enough_left_for_the_final_test(world):
    run = world.evolve(world.dataset(SMALL), generations=20, caps=Caps(calls=150))
    assert (run.status, "held back for the final test" in run.lane.reason) == ("paused", True)
    steering.finish_now(run, Actor())
    assert (world.drain(run).status, len(world.server.calls) <= 150) == ("finished", True)


def test_raising_a_cap_resumes_and_nothing_is_paid_twice(world):
    run = world.evolve(world.dataset(SMALL), caps=Caps(calls=10))
    assert (run.status, len(world.server.calls)) == ("paused", 10)
    steering.set_caps(run, Caps(), Actor())
    assert world.drain(run).status == "finished"
    assert (
        len({json.dumps(call.body) for call in world.server.calls})
        == len(world.server.calls)
        == world.drain(run).account.calls
    )


def test_the_monthly_cap_binds_evaluations_too(world):
    set_monthly_caps(world.team, Caps(calls=5), world.owner)
    evaluation = world.evaluate(dataset=world.dataset(SMALL))
    assert (len(world.server.calls), "monthly cap of 5 calls" in evaluation.account.lane.reason) == (5, True)
    set_monthly_caps(world.team, Caps(), world.owner)
    world.drain()
    evaluation.refresh_from_db()
    assert evaluation.scored


def test_a_money_cap_on_an_unknown_price_asks_for_a_price_or_a_cap_on_calls(world):
    with pytest.raises(Refused, match="no known price"):
        world.start(caps=Caps(cost=5))
    assert world.start(caps=Caps(cost=5, calls=9)).status == "running"


def test_prices_come_from_the_library_unless_the_team_has_its_own(world):
    listed = choose(world.team, world.connection, "gpt-4o-mini")
    assert price_of(listed)(Usage(2_000_000, 1_000_000, cached_tokens=1_000_000)) == pytest.approx(0.15 + 0.075 + 0.6)
    connections.offer(world.connection, "gpt-4o-mini", {}, {"input": 1, "cached_input": None, "output": 2}, world.owner)
    assert (price_of(listed)(Usage(1_000_000, 1_000_000)), price_of(world.agent)(Usage(1, 1))) == (3, None)


def test_with_a_fifth_of_calls_failing_a_run_ends_as_a_clean_one(world, settings):
    settings.MSTAR_PATIENCE = 60
    clean = world.evolve(world.dataset(SMALL))
    other = World(world.server, "other")
    world.server.fault = faults.random_faults(0.2, seed=3, hang=0.05)
    assert outcome(other.evolve(other.dataset(SMALL))) == outcome(clean)
    assert Call.objects.filter(team=other.team, status__in=["failed", "lost"]).count() > 5


@pytest.mark.parametrize(
    ("fault", "words"),
    [(faults.QUOTA, "exceeded your current quota"), (faults.error(401, f"Bad key {KEY}"), "Bad key [key]")],
)
def test_a_refusal_pauses_with_the_providers_words_and_resumes_whole(world, fault, words):
    world.server.fault = faults.after(25, fault)
    run = world.evolve(world.dataset(SMALL))
    assert words in world.client().get(run.get_absolute_url()).text
    world.server.fault = lambda call: None
    steering.resume(run, Actor())
    assert all(each.evaluation.measured == 9 for each in world.drain(run).candidates.all())


@pytest.mark.parametrize("name", ["sample", "locomo"])
def test_the_estimate_holds_the_real_number_of_calls(world, request, name):
    path = name if name == "sample" else str(request.getfixturevalue("samples") / "locomo")
    plan = world.plan(datasets.find(world.team, path), generations=3, static=12, test=12, confirm=6)
    estimate = plan.estimate()
    world.evolve(plan.dataset, generations=3, static=12, test=12, confirm=6)
    assert estimate.low.calls <= len(world.server.calls) <= estimate.high.calls <= 3 * estimate.low.calls
    assert estimate.low.cost is None


def test_a_rate_and_a_concurrency_are_kept(world):
    world.server.latency = 0.05
    narrow = choose(
        world.team,
        world.connection,
        "agent",
        {"concurrency": 2, "per_minute": 6_000, "temperature": 0.5, "extra_body": {"top_k": 3}},
    )
    world.evaluate(dataset=world.dataset(rows(1, 6)), cast=Cast(narrow))
    assert (world.server.peak, world.server.calls[0].body["top_k"], world.server.calls[0].body["temperature"]) == (
        2,
        3,
        0.5,
    )


def test_a_connection_is_made_tested_and_asks_for_its_key_when_it_moves(world):
    client, form = world.client(), {"name": "Mine", "base_url": world.server.url}
    page = client.post("/connections/new/?preset=openai", form | {"key": KEY}).url
    mine = Connection.objects.get(name="Mine")
    assert '<option value="judge">' in client.get(f"{page}models/").text
    client.post(page, {"name": "judge", "temperature": "0"})
    model = mine.choices.get()
    assert (model.options, [finding.ok for finding in probing.test(model)]) == ({"temperature": 0}, [True, True])
    world.server.fault = faults.bad_key(KEY)
    assert "check the API key" in client.post(f"/connections/models/{model.pk}/test/").text
    moved = client.post(f"{page}edit/", form | {"base_url": world.server.url + "/elsewhere"}).text
    assert ("enter the key again" in moved, KEY in moved + mine.encrypted_key, keys.key_of(mine)) == (True, False, KEY)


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
