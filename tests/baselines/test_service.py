"""Scoring a memory service."""

import pytest

from baselines import references
from baselines.kinds import service_client
from evolution.control import comparisons
from evolution.reporting import reports
from mstar_runtime.errors import TooLong
from mstar_runtime.memory import Memory
from providers.models import StoredReply
from tests.scripted.memory_service import TOKEN, ScriptedMemory
from tests.scripted.models import rows
from workers import jobs


def failing(route, *reply, about=""):
    return lambda request: reply if request.route == route and about in str(request.body) else None


def test_it_is_scored_on_what_it_recalls(world, service, hers, houses):
    service.keep = 1
    assert world.evaluate(hers, houses).score == 0.25


def test_every_request_carries_the_token(world, service, hers, houses):
    world.evaluate(hers, houses)
    assert {each.authorization for each in service.received} == {f"Bearer {TOKEN}"}


def test_it_is_sent_times_and_earlier_turns(world, service, hers):
    turns = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    turns.append({"role": "user", "content": "Where?"})
    records = [
        {"id": "e", "text": "In Leeds.", "time": "2026-03-02T00:30:00+02:00"},
        {"messages": turns, "answer": "Leeds", "time": "2026-03-03T10:00:00+02:00"},
    ]
    world.evaluate(hers, world.dataset(records))
    [written], [asked] = service.bodies("episodes"), service.bodies("recall")
    assert written["time"] == "2026-03-02T00:30:00+02:00"
    assert asked["now"] == "2026-03-03T10:00:00+02:00"
    assert asked["question"] == "Where?"
    assert asked["messages"] == turns


def test_new_work_sees_that_it_has_changed(world, service, hers, houses):
    assert world.evaluate(hers, houses).score == 1
    service.keep = 1
    assert world.evaluate(hers, houses).score == 0.25


def test_its_stored_recalls_belong_to_the_dataset(world, hers, houses):
    world.evaluate(hers, houses)
    assert set(StoredReply.objects.filter(stage="outside").values_list("dataset_id", flat=True)) == {houses.pk}


def test_its_cost_is_unknown_even_where_the_agent_has_a_price(world, hers, houses):
    world.price()
    evaluation = world.evaluate(hers, houses)
    assert evaluation.read_cost["cost"] is None
    assert evaluation.write_cost["cost"] is None
    assert evaluation.write_cost["seconds"] > 0


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((503, {}), "503"),
        ((500, {}), "500"),
        ((401, {"error": {"message": f"{TOKEN} is wrong"}}), "[key] is wrong. Check its token"),
        ((404, {}), "Check the address"),
        ((200, {"context": "x"}), "string `text`"),
        ((200, {"text": "x" * 2_000}), "over 1,000 bytes"),
    ],
)
def test_an_outage_pauses_the_work_and_scores_nothing(world, service, hers, houses, monkeypatch, reply, cause):
    monkeypatch.setattr(service_client, "MAX_REPLY_BYTES", 1_000)
    service.fault = failing("recall", *reply)
    evaluation = world.evaluate(hers, houses)
    assert cause in evaluation.account.lane.reason
    assert not evaluation.results.exists()


def test_work_goes_on_after_an_outage_from_the_stored_recalls(world, service, hers, houses):
    service.fault = failing("recall", 404, {}, about="violin0")
    evaluation = world.evaluate(hers, houses)
    service.fault = lambda request: None
    jobs.resume(evaluation.account.lane)
    world.drain()
    evaluation.refresh_from_db()
    assert evaluation.score == 1
    assert len(service.bodies("recall")) == 9


def test_a_pause_names_the_service(world, service, hers, houses):
    service.fault = failing("recall", 401, {})
    assert "production: The memory service answered" in world.evaluate(hers, houses).account.lane.reason


def test_a_redirect_is_not_followed(world, service, hers, houses):
    with ScriptedMemory() as other:
        service.fault = failing("episodes", 307, {}, ("Location", f"{other.url}/v1/episodes"))
        assert "redirects" in world.evaluate(hers, houses).account.lane.reason
    assert other.received == []


@pytest.mark.parametrize(
    ("route", "reply"),
    [
        ("recall", (400, {})),
        ("recall", (500, {})),
        ("recall", (200, {"text": "", "degraded": "late"})),
        ("episodes", (413, {})),
    ],
)
def test_its_failure_on_one_request_loses_that_case_and_is_no_zero(world, service, hers, houses, route, reply):
    service.fault = failing(route, *reply, about="violin0")
    evaluation = world.evaluate(hers, houses)
    assert [kind for _, _, kind in evaluation.lost] == ["outside"]
    assert evaluation.score == 1


def test_a_write_whose_reply_was_lost_is_no_failure(world, service, hers):
    replies = iter([(503, {}), (409, {})])
    service.fault = lambda request: next(replies, None)
    assert world.evaluate(hers, world.dataset(rows(1, 2))).summary["lost_episodes"] == 0


@pytest.mark.parametrize(("reference", "shown"), [("production", 110_000), ("production:read_chars=100", 100)])
def test_all_that_it_returns_is_shown_unless_it_has_a_limit(world, service, hers, reference, shown):
    service.fault = failing("recall", 200, {"text": "§" * 110_000})
    evaluation = world.evaluate(references.find(world.team, reference), world.dataset(rows(1, 1)))
    assert world.requests("answer")[0].count("§") == shown
    remarks = reports.remarks(evaluation)
    assert "110,000 characters" in remarks
    assert ("1 recall was longer" in remarks) == (shown == 100)


def test_an_estimate_counts_the_size_that_it_last_returned(world, service, hers):
    service.fault = failing("recall", 200, {"text": "word " * 8_000})
    dataset = world.dataset([{"text": "word " * 9_000}, {"question": "Which?", "answer": "word"}])
    plan = comparisons.ComparisonPlan([hers], [dataset], world.cast, split="all")
    guessed = plan.estimate().high.tokens
    world.evaluate(hers, dataset)
    assert guessed < 10_000 < plan.estimate().high.tokens


def test_a_service_that_cannot_delete_is_not_taken_to_have_deleted(world, service, hers, houses, caplog):
    service.fault = failing("scopes", 404, {})
    world.evaluate(hers, houses)
    assert all(f"{scope} of production is not deleted yet" in caplog.text for scope in service.scopes)
    assert len(service.scopes) == 2


def test_a_prompt_that_is_too_long_is_no_zero_for_it(world, service, hers, houses, monkeypatch):
    def too_long(*arguments):
        raise TooLong("The prompt is too long.")

    monkeypatch.setattr(Memory, "answer", too_long)
    evaluation = world.evaluate(hers, houses)
    assert evaluation.score is None
    assert len(evaluation.lost) == 8
