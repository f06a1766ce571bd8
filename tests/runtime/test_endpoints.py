"""Each way in which an endpoint misbehaves, over real HTTP."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.structured import parse_fields, schema_of
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Request
from mstar_runtime.contract import Field
from mstar_runtime.door import Door
from mstar_runtime.endpoint import Endpoint, EndpointSettings, list_models
from mstar_runtime.errors import Filtered, TooLong, Unavailable, Unreadable
from tests.scripted import server as faults
from tests.scripted.server import ScriptedServer, first

FIELDS = (Field("city", {"type": "string"}), Field("tags", {"type": "array", "items": {"type": "string"}}))
ASK = Request((Message("user", "Where?"),), "answer")
FILL = Request((Message("user", "Fill it in."),), "extract", schema_of("Item", FIELDS))
KEY = "sk-marker-7f3a9c1e5b2d8046"


@pytest.fixture
def server():
    def respond(call):
        return '{"city": "Leeds", "tags": ["a"]}' if call.schema or "JSON Schema" in call.text else "Leeds"

    with ScriptedServer(respond) as server:
        yield server


class MemoryStore(NoStore):
    def __init__(self):
        self.replies, self.spent = {}, []

    def find(self, key, request):
        return self.replies.get(key)

    def settle(self, ticket, key, request, reply, *, keep, **details):
        if reply:
            self.spent.append(reply.usage)
        return self.replies.setdefault(key, reply) if keep else reply


def door_to(server, patience=5, **settings):
    return Door(Endpoint(EndpointSettings(server.url, "agent", KEY, **settings)), MemoryStore(), Throttle(16), patience)


def fill(door):
    return door.ask_for(FILL, lambda text: parse_fields(text, FIELDS))[0]


def test_a_reply_is_stored_and_a_repeat_number_asks_again(server):
    door = door_to(server)
    assert [door.ask(ASK).replayed, door.ask(ASK).replayed] == [False, True]
    assert not door.ask(Request(ASK.messages, "answer", repeat=1)).replayed
    assert len(server.calls) == 2


def test_identical_requests_in_flight_are_sent_once(server):
    server.latency, door = 0.2, door_to(server)
    with ThreadPoolExecutor(8) as pool:
        assert {reply.text for reply in pool.map(door.ask, [ASK] * 8)} == {"Leeds"}
    assert len(server.calls) == 1


@pytest.mark.parametrize("parameter", ["max_tokens", "temperature", "reasoning_effort"])
def test_a_refused_parameter_is_dropped_for_good_but_a_limit_is_always_sent(server, parameter):
    server.fault, door = faults.refuses(parameter), door_to(server, temperature=0.3, reasoning_effort="low")
    door.ask(ASK)
    fill(door)
    assert [parameter in call.body for call in server.calls] == [True, False, False]
    assert all(call.limit for call in server.calls)


@pytest.mark.parametrize(
    "name", ["RATE_LIMIT", "SERVER_ERROR", "ERROR_IN_200", "BROKEN_BODY", "RESET", "EMPTY", "MALFORMED"]
)
def test_a_passing_fault_is_retried_once_by_one_layer(server, name):
    server.fault = first(1, getattr(faults, name))
    assert fill(door_to(server)) == {"city": "Leeds", "tags": ["a"]}
    assert len(server.calls) == 2


def test_a_time_out_is_retried(server):
    server.fault = first(1, faults.TIMEOUT)
    assert door_to(server, timeout=1).ask(ASK).text == "Leeds"


@pytest.mark.parametrize("fault", [faults.THINKING, faults.CHATTY, faults.IGNORES_SCHEMA, faults.refuses_schema])
def test_an_object_is_found_however_the_endpoint_treats_the_schema(server, fault):
    server.fault = fault
    assert fill(door_to(server)) == {"city": "Leeds", "tags": ["a"]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('{"City": "Leeds", "extra": 1}', {"city": "Leeds"}),
        ('{"city": 7, "tags": "one"}', {"city": "7", "tags": ["one"]}),
        ("{'Item': {'city': 'Le\\u0000eds',}}", {"city": "Leeds"}),
    ],
)
def test_values_are_coerced(text, values):
    assert parse_fields(text, FIELDS) == values


@pytest.mark.parametrize(("fault", "words"), [(faults.EMPTY, "50 tokens spent on reasoning"), (faults.CUT, "was cut")])
def test_an_empty_or_cut_reply_is_counted_but_never_stored(server, fault, words):
    server.fault, door = fault, door_to(server)
    with pytest.raises(Unreadable, match=words):
        door.ask(ASK)
    assert len(door.store.spent) == len(server.calls)
    assert door.store.replies == {}


def test_empty_and_malformed_replies_share_one_allowance(server):
    server.fault = lambda call: faults.EMPTY if len(server.calls) % 4 else faults.MALFORMED
    with pytest.raises(Unreadable):
        fill(door_to(server))
    assert len(server.calls) == 4


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (faults.QUOTA, Unavailable, "exceeded your current quota"),
        (faults.NO_MODEL, Unavailable, "model's name"),
        (faults.bad_key(KEY), Unavailable, "Incorrect API key"),
        (faults.error(401, f"No such key: {KEY}"), Unavailable, "No such key"),
        (faults.FILTERED, Filtered, "filtered"),
        (faults.FILTERED_REPLY, Filtered, "filter"),
        (faults.TOO_LONG, TooLong, "context length"),
    ],
)
def test_a_lasting_fault_is_not_retried_and_gives_the_providers_words_without_the_key(server, fault, error, words):
    server.fault = fault
    with pytest.raises(error, match=words) as raised:
        door_to(server).ask(ASK)
    assert len(server.calls) == 1
    assert KEY[-4:] not in str(raised.value)


def test_a_dead_address_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        settings = EndpointSettings(f"http://127.0.0.1:{unused.getsockname()[1]}/v1", "agent")
        with pytest.raises(Unavailable, match="Could not connect"):
            Door(Endpoint(settings), MemoryStore(), Throttle(1), 0.3).ask(ASK)


def test_a_narrow_server_lowers_the_concurrency(server):
    server.max_parallel, server.latency, door = 3, 0.02, door_to(server, patience=60)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(door.ask, [Request((Message("user", str(n)),), "answer") for n in range(80)]))
    assert len(server.answered) == 80
    assert door.throttle.concurrency < 10


def test_a_silently_cut_prompt_is_warned_of(server):
    server.fault = faults.PROMPT_CUT
    assert "probably cut" in door_to(server).ask(Request((Message("user", "word " * 900),), "answer")).warnings[0]


def test_reasoning_and_cached_tokens_count_once_and_missing_usage_is_marked(server):
    server.fault = faults.Fault(usage={"input": 100, "output": 40, "cached": 60, "reasoning": 30})
    usage = door_to(server).ask(ASK).usage
    assert usage.input_tokens == 100
    assert usage.output_tokens == 40
    assert usage.cached_tokens == 60
    assert usage.reasoning_tokens == 30
    server.fault = faults.NO_USAGE
    assert door_to(server).ask(ASK).usage.estimated


def test_a_model_that_offers_only_the_responses_api(server):
    server.fault = faults.only_responses
    assert fill(door_to(server))["city"] == "Leeds"
    assert [call.route for call in server.calls] == ["chat/completions", "responses"]


def test_azure_is_addressed_by_deployment(server):
    server.key = KEY
    door_to(server, azure_api_version="2025-04-01-preview").ask(ASK)
    assert server.calls[0].path == "/openai/deployments/agent/chat/completions?api-version=2025-04-01-preview"
    assert "authorization" not in server.calls[0].headers


def test_a_key_in_the_environment_is_never_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-lying-around")
    assert list_models(EndpointSettings(server.url, "")) == ["agent", "judge", "reflector"]
    assert "lying" not in str(server.calls[0].headers)


@pytest.mark.parametrize(("tokens", "cut"), [(4_096, True), (2_050, True), (4_500, False)])
def test_a_cut_prompt_of_code_is_known_by_a_count_that_is_a_contexts_size(server, tokens, cut):
    server.fault = faults.Fault(usage={"input": tokens})
    assert door_to(server).ask(Request((Message("user", "read_chars(); " * 2_000),), "answer")).prompt_cut is cut
