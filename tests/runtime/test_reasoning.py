"""The output limit of a model that reasons."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.door import Door
from mstar_runtime.endpoint import Endpoint, EndpointSettings
from mstar_runtime.errors import Cut, CutWhileReasoning, Unavailable
from tests.runtime.test_endpoints import ASK, MemoryStore, door_to
from tests.scripted.refusals import REFUSALS
from tests.scripted.server import CUT, error, reasons

TOO_HIGH = error(400, "max_tokens is too large")


def limits(server):
    return [call.limit for call in server.calls]


@pytest.mark.parametrize(
    ("model", "options", "limit"),
    [
        ("gpt-6.1-terra", {}, 16_384),
        ("models/gemini-2.5-flash", {"max_tokens": 16_384}, 32_768),
        ("agent", {"reasoning_effort": "low"}, 16_384),
        ("gpt-6.1-terra", {"reasoning_effort": "none"}, 4_096),
        ("gpt-6.1-terra", {"max_tokens": 500}, 500),
        ("gpt-6.1-terra", {"output_limit": 4_096}, 4_096),
        ("gpt-4o-mini", {}, 4_096),
    ],
)
def test_the_first_limit(server, model, options, limit):
    Door(Endpoint(EndpointSettings(server.url, model, **options)), MemoryStore(), Throttle(1)).ask(ASK)
    assert limits(server) == [limit]


def test_a_cut_reply_gets_more_and_later_requests_start_with_room(server):
    server.fault, door = reasons(20_000), door_to(server)
    door.ask(ASK)
    door.ask(replace(ASK, repeat=1))
    assert limits(server) == [4_096, 16_384, 32_768, 16_384, 32_768]


def test_neither_room_nor_a_later_limit_changes_a_key(server):
    plain = door_to(server).ask(ASK).key
    server.fault = reasons(5_000)
    assert {door_to(server).ask(ASK).key, door_to(server, output_limit=9_000).ask(ASK).key} == {plain}


@pytest.mark.parametrize(
    ("fault", "kind", "sent"),
    [(reasons(10**6), CutWhileReasoning, [4_096, 16_384, 32_768, 65_536]), (CUT, Cut, [4_096, 8_192])],
)
def test_the_raising_ends(server, fault, kind, sent):
    server.fault = fault
    with pytest.raises(Cut) as raised:
        door_to(server).ask(ASK)
    assert raised.type is kind
    assert limits(server) == sent


@pytest.mark.parametrize("refusal", [TOO_HIGH, REFUSALS["Groq: tokens a minute"].reply])
def test_room_that_is_refused_is_given_up(server, refusal):
    server.fault, door = lambda call: refusal if call.limit > 4_096 else None, door_to(server, reasoning_effort="low")
    door.ask(ASK)
    door.ask(replace(ASK, repeat=1))
    assert limits(server) == [16_384, 4_096, 4_096]


def test_a_reply_stays_cut_where_more_is_refused(server):
    server.fault = lambda call: TOO_HIGH if call.limit > 4_096 else CUT
    with pytest.raises(Cut, match="4,096"):
        door_to(server).ask(ASK)


def test_a_model_that_never_answers_pauses_after_two_requests_have_climbed(server):
    server.fault, server.latency, door = reasons(10**6), 0.05, door_to(server)
    with ThreadPoolExecutor(2) as pool:
        faults = [pool.submit(door.ask, replace(ASK, repeat=number)) for number in range(2)]
    assert {type(each.exception()) for each in faults} == {CutWhileReasoning, Unavailable}
    assert [limit for limit in limits(server) if limit > 16_384] == [32_768, 65_536] * 2
