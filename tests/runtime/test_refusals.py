"""The table of providers' refusals, replayed over HTTP, and the net for wordings that are not in it."""

from dataclasses import replace

import pytest

from mstar_runtime.calls.streaks import MANY
from mstar_runtime.chat import Message, Request
from mstar_runtime.errors import Rejected, Unavailable
from tests.runtime.test_endpoints import ASK, FILL, door_to, fill
from tests.scripted.refusals import REFUSALS, UNKNOWN
from tests.scripted.server import ScriptedServer, error, first

ITEM = {"city": "Leeds", "tags": []}


def rows(wanted):
    return pytest.mark.parametrize("row", [pytest.param(row, id=name) for name, row in REFUSALS.items() if wanted(row)])


@pytest.fixture
def server():
    with ScriptedServer(lambda call: '{"city": "Leeds", "tags": []}') as server:
        yield server


def numbered(number, stage="answer"):
    return Request((Message("user", f"Case {number}"),), stage)


@rows(lambda row: row.raises is Unavailable)
def test_what_only_a_person_can_mend_stops_at_the_first_call(server, row):
    server.fault = row.reply
    with pytest.raises(Unavailable, match=row.words):
        fill(door_to(server))
    assert len(server.calls) == 1


@rows(lambda row: row.raises not in (None, Unavailable))
def test_a_refusal_of_one_request_is_of_its_own_kind(server, row):
    server.fault = lambda call: row.reply if call.schema else None
    with pytest.raises(row.raises, match=row.words or None):
        fill(door_to(server))


@rows(lambda row: row.raises is None)
def test_a_passing_refusal_is_asked_again(server, row):
    server.fault = first(1, row.reply)
    assert fill(door_to(server)) == ITEM
    assert len(server.calls) == 2


@rows(lambda row: row.wait)
def test_it_waits_as_long_as_it_is_asked_to_and_sends_fewer_at_once(server, row):
    server.fault, door, waits = first(1, row.reply), door_to(server), []
    door.throttle.sleep = lambda seconds, since: waits.append(seconds)
    fill(door)
    assert waits == [row.wait]
    assert door.throttle.concurrency == 15


def test_json_that_the_server_keeps_throwing_away_is_asked_for_in_the_prompt(server):
    server.fault = lambda call: REFUSALS["Groq: invalid JSON"].reply if call.schema else None
    assert fill(door_to(server)) == ITEM
    assert [bool(call.schema) for call in server.calls] == [True, True, False]


def test_other_schemas_are_still_enforced_after_one_is_refused(server):
    server.fault, door = first(1, REFUSALS["Anthropic: loose schema"].reply), door_to(server)
    door.ask(replace(FILL, schema={"title": "Loose", "type": "object"}))
    fill(door)
    assert [bool(call.schema) for call in server.calls] == [True, False, True]


def test_an_unknown_refusal_of_everything_is_no_fault_of_the_first_request(server):
    server.fault = lambda call: error(400, f"Tenant is on hold (request req_{len(server.calls)}f).")
    with pytest.raises(Unavailable, match="on hold"):
        door_to(server).ask(ASK)


def test_an_unknown_refusal_of_one_request_is_its_fault_and_the_test_is_paid_but_not_stored(server):
    server.fault, door = first(1, UNKNOWN), door_to(server)
    with pytest.raises(Rejected):
        door.ask(ASK)
    assert len(door.store.spent) == 1
    assert door.store.replies == {}


def test_many_different_requests_in_a_row_with_one_refusal_pause(server):
    server.fault, door = lambda call: UNKNOWN if "Case" in call.text else None, door_to(server)
    for number in [0, *range(MANY - 1)]:
        with pytest.raises(Rejected):
            door.ask(numbered(number))
    with pytest.raises(Unavailable, match="8 different requests"):
        door.ask(numbered(MANY))


@pytest.mark.parametrize(("stage", "between"), [("answer", "answer"), ("toolkit", "query")])
def test_refusals_between_replies_or_of_a_programs_own_calls_never_pause(server, stage, between):
    server.fault, door = lambda call: UNKNOWN if "Case" in call.text else None, door_to(server)
    for number in range(MANY + 1):
        with pytest.raises(Rejected):
            door.ask(numbered(number, stage))
        door.ask(replace(ASK, stage=between, repeat=number))


def test_a_few_refusals_among_stored_replies_never_pause(server):
    server.fault, door = lambda call: UNKNOWN if "Case" in call.text else None, door_to(server)
    for number in range(MANY + 1):
        door.ask(ASK)
        with pytest.raises(Rejected):
            door.ask(numbered(number))
