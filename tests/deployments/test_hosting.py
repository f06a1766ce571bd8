import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.db.models import Sum
from django.utils import timezone
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from deployments import hosting, stores, tallies
from deployments.models import BUCKETS, Canary, Deployment, Process, Tally, Token
from programs import publishing
from programs.models import Version
from providers import keys
from providers.billing import db_thread, ledger
from providers.models import Call, Connection, StoredReply
from teams.accounts import hash_token
from tests.deployments.deployed import SECRET, deployed
from tests.installation import until
from tests.scripted.models import NOTES

pytestmark = pytest.mark.database


class Serving:
    def __init__(self, world, host, client):
        self.world, self.host, self.client = world, host, client
        self.deployment = deployed(self.publish(NOTES))

    def publish(self, source, agent="agent"):
        program = self.world.program(source, f"notes{Version.objects.count()}")
        version = publishing.publish(program, "support", self.world.owner)
        version.snapshot = {"models": {"agent": agent, "embedder": "embedder"}, "scores": []}
        version.save()
        return version

    def post(self, route, token=SECRET, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return self.client.post(f"{self.deployment.path}/v1/{route}", json=body, headers=headers)

    def recall(self, scope="acme", question="Where is the key?", **more):
        return self.post("recall", scope=scope, question=question, **more).raise_for_status().json()

    def write(self, text="The key is in the shed.", scope="acme"):
        return self.post("episodes", scope=scope, text=text).raise_for_status().json()["id"]

    @property
    def version(self):
        return self.client.get(f"{self.deployment.path}/healthz").json().get("version")

    def move(self, version):
        Deployment.objects.update(live=version)
        until(lambda: self.version == str(version), 20)

    def counted(self, **expected):
        until(lambda: Tally.objects.aggregate(**{f"n_{c}": Sum(c) for c in expected}) == _named(expected), 10)


def _named(expected):
    return {f"n_{column}": count for column, count in expected.items()}


@pytest.fixture
def serving(world, monkeypatch):
    monkeypatch.setattr(hosting, "SECONDS", 0.1)
    monkeypatch.setattr(hosting, "SPACING", 0.02)

    async def pages(scope, receive, send):
        if scope["type"] == "http":
            return await PlainTextResponse(await asyncio.to_thread(str, "a page"))(scope, receive, send)
        for _ in range(2):
            await send({"type": f"{(await receive())['type']}.complete"})
        return None

    with hosting.Host() as host, TestClient(host.before(pages)) as client:
        yield Serving(world, host, client)
    assert not Process.objects.exists()


def test_a_new_deployment_answers_at_once_and_its_calls_are_in_the_ledger_without_their_text(serving):
    serving.write()
    found = serving.recall()
    assert (found["version"], found["degraded"], serving.version) == ("support@1", "", "support@1")
    assert "shed" in found["text"]
    calls = Call.objects.filter(account=serving.deployment.account, program_id=serving.deployment.live.program_id)
    assert calls.filter(status="answered", role="agent").exists()
    assert not StoredReply.objects.exists()
    assert not Call.objects.exclude(key="").exists()
    assert serving.client.get("/runs/").text == "a page"
    assert serving.client.get("/memory/unknown/healthz").status_code == 404


def test_at_a_cap_a_recall_degrades_and_it_recovers_when_the_cap_is_raised(serving, world):
    world.team.monthly_calls = 0
    world.team.save()
    serving.write()
    found = serving.recall()
    assert "monthly cap" in found["degraded"]
    assert "shed" in found["text"]
    assert not Call.objects.exists()
    world.team.monthly_calls = None
    world.team.save()
    assert serving.recall()["degraded"] == ""
    serving.counted(recalls=2, degraded=1, writes=1, requests=3, errors=0)


def test_a_new_token_works_at_once_and_an_expired_one_stops(serving):
    serving.recall()
    Token.objects.create(deployment=serving.deployment, token_hash=hash_token("next"))
    assert serving.post("episodes", "next", scope="acme", text="Hello.").status_code == 200
    assert serving.post("episodes", "wrong", scope="acme", text="Hello.").status_code == 401
    Token.objects.filter(token_hash=hash_token(SECRET)).update(expires_at=timezone.now() - timedelta(seconds=1))
    until(lambda: serving.post("recall", scope="acme", question="Where?").status_code == 401, 10)


def test_it_serves_while_the_database_is_down_and_loses_no_count(serving, monkeypatch):
    def down(*arguments):
        failed.set()
        raise OperationalError("down")

    serving.recall()
    failed = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(tallies, "_save", down)
        patch.setattr(Deployment.objects, "select_related", lambda *names: down())
        serving.write()
        assert failed.wait(10)
        serving.write()
    serving.counted(writes=2, requests=3)


def test_a_recall_degrades_while_the_ledger_cannot_be_written_and_no_paid_reply_is_lost(serving, monkeypatch):
    def down(*arguments):
        raise OperationalError("down")

    monkeypatch.setattr(db_thread, "OUTAGE_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "reserve", down)
        serving.write()
        found = serving.recall()
    assert "ledger" in found["degraded"]
    assert "shed" in found["text"]
    monkeypatch.setattr(ledger, "settle", down)
    assert serving.recall()["degraded"] == ""
    assert set(Call.objects.values_list("status", flat=True)) == {"reserved"}


def test_recalls_that_wait_for_a_model_hold_up_no_page_and_no_write(serving, world):
    def stuck(call):
        release.wait(30)

    serving.recall()
    release, world.server.fault = threading.Event(), stuck
    serving.write()
    hosted = serving.host.hosted[serving.deployment.key]
    with ThreadPoolExecutor(50) as pool:
        try:
            waiting = [pool.submit(serving.recall) for _ in range(50)]  # more than the event loop has threads
            until(lambda: hosted.switch.live.calls == 50, 20)
            assert serving.client.get("/runs/").text == "a page"
            serving.write(scope="zenith")
            assert not any(each.done() for each in waiting)
        finally:
            release.set()
    assert all("shed" in each.result()["text"] for each in waiting)


def test_switching_fails_no_request_and_loses_no_write(serving):
    versions, done = [serving.publish(NOTES + "\n# another\n"), serving.deployment.live], threading.Event()

    def traffic(scope):
        written, seen = [], set()
        while not done.is_set():
            written.append(serving.write(f"Box {len(written)} is in the shed.", scope))
            found = serving.recall(scope)
            assert found["degraded"] == ""
            seen.add(found["version"])
        return written, seen

    with ThreadPoolExecutor() as pool:
        clients = {scope: pool.submit(traffic, scope) for scope in ("acme", "zenith")}
        try:
            for version in versions * 2:
                serving.move(version)
                until(lambda version=version: Process.objects.filter(live=version).exists(), 10)
                until(lambda version=version: Tally.objects.filter(version=version, recalls__gt=0).exists(), 10)
        finally:
            done.set()
    with stores.journal(serving.deployment) as journal:
        for scope, client in clients.items():
            assert [event.episode for event in journal.episodes(scope, 10**6)] == client.result()[0]
    assert set().union(*(client.result()[1] for client in clients.values())) == {"support@1", "support@2"}


def test_a_version_that_cannot_open_leaves_the_old_one_serving_and_says_why(serving):
    serving.recall()
    Deployment.objects.update(live=serving.publish(NOTES + "\n# another\n", agent="unheard-of"))
    until(lambda: Process.objects.filter(problem__contains="needs the model unheard-of").exists(), 10)
    assert serving.recall()["version"] == "support@1"
    Deployment.objects.update(live=serving.publish("raise ValueError('broken')\n" + NOTES))
    until(lambda: Process.objects.filter(problem__contains="support@3 cannot be opened").exists(), 10)
    assert serving.recall()["version"] == "support@1"


def test_a_changed_key_is_used_with_no_restart(serving):
    serving.recall()
    hosted = serving.host.hosted[serving.deployment.key]
    Connection.objects.update(encrypted_key=keys.encrypt("sk-next"))
    until(lambda: hosted.switch.live.memory.choose().endpoints["agent"].api_key == "sk-next", 10)


def test_a_canary_takes_its_scopes_until_it_ends(serving):
    candidate, control = serving.publish(NOTES + "\n# another\n"), serving.deployment.live
    canary = Canary.objects.create(
        deployment=serving.deployment, candidate=candidate, control=control, share=0.3, salt="s", started=timezone.now()
    )
    assert 270 < sum(canary.takes(f"user{number}") for number in range(1_000)) < 330
    until(lambda: Process.objects.filter(candidate=candidate).exists(), 20)
    sides = {number: serving.recall(number)["version"] for number in range(6)}
    assert sides == {number: str(canary.side(str(number))) for number in range(6)}
    assert len(set(sides.values())) == 2
    Canary.objects.update(ended=timezone.now())
    until(lambda: Process.objects.filter(candidate=None).exists(), 10)
    assert {serving.recall(number)["version"] for number in range(6)} == {"support@1"}


def test_feedback_counts_once_for_a_recall_and_a_clients_mistake_is_no_error(serving):
    first, second = serving.recall()["id"], serving.recall()["id"]
    for body in ({"helpful": True}, {"helpful": True}, {"helpful": False, "comment": "No.", "given": "The attic."}):
        serving.post("feedback", recall=first, **body).raise_for_status()
    serving.post("feedback", recall=second, helpful=True).raise_for_status()
    assert serving.post("feedback", recall="unknown", helpful=True).status_code == 404
    serving.counted(helpful=1, unhelpful=1, requests=7, errors=0, recalls=2)
    assert sum(Tally.objects.aggregate(*map(Sum, BUCKETS)).values()) == 2


def test_mcp_is_served_under_the_url(serving):
    call = {"name": "recall", "arguments": {"question": "Where is the key?"}}
    answer = serving.client.post(
        f"{serving.deployment.path}/mcp?scope=acme",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
        headers={"Authorization": f"Bearer {SECRET}", "Accept": "application/json, text/event-stream"},
    )
    assert answer.json()["result"]["structuredContent"]["version"] == "support@1"


def test_an_ended_deployment_stops_answering(serving):
    serving.recall()
    Deployment.objects.all().delete()
    until(lambda: serving.post("recall", scope="acme", question="Where?").status_code == 404, 10)


def test_metrics_need_the_token_and_give_what_the_page_shows(serving):
    serving.write()
    serving.post("feedback", recall=serving.recall()["id"], helpful=True).raise_for_status()
    calls = Call.objects.filter(status="answered")
    serving.counted(recalls=1, helpful=1)
    until(lambda: Tally.objects.aggregate(n=Sum("calls"))["n"] == calls.count() > 0, 10)
    address, labels = f"{serving.deployment.path}/metrics", 'deployment="support",version="support@1"'
    assert serving.client.get(address).status_code == 401
    text = serving.client.get(address, headers={"Authorization": f"Bearer {SECRET}"}).text
    values = dict(line.split() for line in text.splitlines() if not line.startswith("#"))
    for name in ("recalls_total", "writes_total", "helpful_recalls", "recall_seconds_count", "processes"):
        assert values[f"mstar_{name}{{{labels}}}"] == "1"
    assert (
        values[f'mstar_recall_seconds_bucket{{{labels},le="+Inf"}}']
        == values['mstar_well{deployment="support"}']
        == "1"
    )
