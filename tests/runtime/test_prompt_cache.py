"""Where writing to the prompt cache costs extra, only what repeats is written."""

import pytest

from mstar_runtime.chat import Message, Request, Tool
from mstar_runtime.endpoint import Endpoint, EndpointSettings, backend
from tests.scripted.billing import Billing
from tests.scripted.server import ScriptedServer, error

RULES = "Follow these rules. " * 300 + "\n\n"


@pytest.fixture
def server():
    backend._shared.cache_clear()
    with ScriptedServer(lambda call: "Yes") as server:
        server.fault = Billing()
        yield server


def send(endpoint, *texts, stage="judge", tools=()):
    return endpoint.send(Request(tuple(Message("user", text) for text in texts), stage, tools=tools)).usage


@pytest.mark.parametrize("dialect", ["chat", "responses"])
def test_only_a_start_that_repeats_is_written_and_the_text_is_unchanged(server, dialect):
    endpoint = Endpoint(EndpointSettings(server.url, "gpt-6-luna", dialect=dialect))
    texts = [RULES + f"Case {number}. " * 900 for number in range(3)]
    used = [send(endpoint, text) for text in texts]
    assert [(each.cache_write_tokens, each.cached_tokens) for each in used] == [(0, 0), (1_500, 0), (0, 1_500)]
    assert [call.text for call in server.calls] == texts


def test_a_reflectors_step_reads_the_one_before(server):
    endpoint, tools = Endpoint(EndpointSettings(server.url, "gpt-5.6-sol")), (Tool("look", "Look.", {}),)
    first = send(endpoint, RULES, stage="reflect", tools=tools)
    assert send(endpoint, RULES, "Go on.", stage="reflect", tools=tools).cached_tokens == first.input_tokens


def test_a_model_that_caches_free_is_sent_nothing_new(server):
    for _ in range(2):
        send(Endpoint(EndpointSettings(server.url, "gpt-5.5")), RULES)
    assert "prompt_cache" not in str(server.calls)


def test_an_endpoint_that_refuses_the_marks_in_any_words_gets_none(server):
    server.fault = lambda call: error(400, "Bad request.") if "prompt_cache" in str(call.body) else None
    endpoint = Endpoint(EndpointSettings(server.url, "openai/gpt-6-luna"))
    for _ in range(3):
        send(endpoint, RULES)
    assert (len(server.calls), len(server.answered)) == (4, 3)
