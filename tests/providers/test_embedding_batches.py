"""Embeddings from an endpoint travel in batches, are split where it refuses them, and are paid for once."""

import math

import pytest

from baselines import references
from mstar_runtime.door import Door
from mstar_runtime.endpoint.embedder import request_for
from mstar_runtime.errors import Unavailable
from mstar_runtime.sandbox.services import Embed
from programs.catalogue import builtin_sources
from providers.billing.ledger import Charge, open_account
from providers.billing.store import DatabaseStore
from providers.doors import open_door
from providers.models import Price
from providers.vectors import StoredEmbedder
from tests.runtime.server.libraries import need_library
from tests.scripted.bodies import embedding
from tests.scripted.models import rows
from tests.scripted.server import error

TEXTS = [f"kettle{number} in the attic" for number in range(100)]
TEN = "<400> InternalError.Algo.InvalidParameter: Value error, batch size is invalid, it should not be larger than 10."
TOKENS = "Requested 320000 tokens, max 300000 tokens per request"
LENGTH = "Invalid 'input[0]': maximum input length is 8192 tokens."


@pytest.fixture
def charge(world):
    return Charge(open_account(world.team, "Test"))


@pytest.fixture
def door(world, charge):
    with open_door(world.embedder, "embedder", charge) as door:
        yield door


def sent(server):
    return [call.body["input"] for call in server.answered if call.route == "embeddings"]


@pytest.mark.parametrize(
    "refusal", [error(400, TEN), error(400, TOKENS, "max_tokens_per_request"), error(422, "Input list is not valid")]
)
def test_a_refused_batch_is_split(world, door, refusal):
    world.server.fault = lambda call: refusal if len(call.messages) > 10 else None
    assert StoredEmbedder(door).embed(TEXTS) == [pytest.approx(embedding(text)) for text in TEXTS]


def test_a_limit_on_the_batch_is_learnt(world, door):
    world.server.fault = lambda call: error(400, TEN) if len(call.messages) > 10 else None
    StoredEmbedder(door).embed(TEXTS)
    assert len(world.server.calls) - len(world.server.answered) == 3


def test_all_of_a_long_text_is_embedded(world, door):
    world.server.fault = lambda call: error(400, LENGTH) if max(map(len, call.body["input"])) > 400 else None
    text = "kettle " * 100 + "violin " * 100
    short, long = StoredEmbedder(door).embed(["violin", text])
    assert sum(a * b for a, b in zip(short, long, strict=True)) > 0.5 * math.hypot(*short) * math.hypot(*long)


def test_a_refusal_of_every_text_is_an_outage(world, door):
    world.server.fault = error(400, "This model does not embed.")
    with pytest.raises(Unavailable, match="does not embed"):
        StoredEmbedder(door).embed(TEXTS)
    assert len(world.server.calls) <= 7


def test_a_text_is_sent_once_whichever_batch_it_is_in(world, door):
    first = StoredEmbedder(door).embed(TEXTS[:3])
    assert StoredEmbedder(door).embed([TEXTS[4], TEXTS[1], TEXTS[3], TEXTS[4]])[1] == first[1]
    assert sent(world.server) == [TEXTS[:3], [TEXTS[4], TEXTS[3]]]


def test_the_writes_and_the_reads_of_an_evaluation_are_batched(world):
    evaluation = world.evaluate(builtin_sources()["vector-search"], world.dataset(rows(1, 70)), cases=30)
    assert evaluation.measured == 30
    assert list(map(len, sent(world.server))) == [1, 64, 5, 30]


@pytest.mark.parametrize("outside", [False, pytest.param(True, marks=pytest.mark.servers)])
def test_the_cost_of_writes_and_reads_holds_their_embeddings(world, outside):
    if outside:
        need_library("mem0")
    world.price()
    memory = references.find(world.team, "mem0ai:infer=false") if outside else builtin_sources()["vector-search"]
    dataset = world.dataset(rows(1, 8))
    paid, replayed = world.evaluate(memory, dataset), world.evaluate(memory, dataset)
    assert replayed.account.calls == 0
    for each in (paid, replayed):
        assert each.write_cost["cost"] > 0
        assert 8 * (each.write_cost["cost"] + each.read_cost["cost"]) == pytest.approx(paid.account.cost)


def test_an_embedder_with_no_price_leaves_the_cost_unknown(world):
    world.price()
    Price.objects.filter(model="embedder").delete()
    assert world.evaluate(builtin_sources()["vector-search"], world.dataset(rows(1, 4))).write_cost["cost"] is None


def test_a_replay_pays_for_no_text_that_was_only_expected(world, door, charge):
    Door(door.backend, DatabaseStore(world.embedder, "embedder", charge), door.throttle).ask(request_for(TEXTS[:1]))
    service = Embed(StoredEmbedder(door))
    with service.expecting([TEXTS[:3]]):
        assert len(service.accept({"texts": TEXTS[:1]}, {})().value) == 1
        assert sent(world.server) == [TEXTS[:1]]
        service.accept({"texts": TEXTS[1:2]}, {})()
    assert sent(world.server) == [TEXTS[:1], TEXTS[1:3]]


def test_a_split_text_is_replayed_with_no_request(world, door, charge):
    world.server.fault = lambda call: error(400, LENGTH) if max(map(len, call.body["input"])) > 400 else None
    texts = ["kettle " * 100 + "violin " * 100]
    first, requests = StoredEmbedder(door).embed(texts), len(world.server.calls)
    with open_door(world.embedder, "embedder", Charge(charge.account, free=True)) as free:
        assert StoredEmbedder(free).embed(texts) == first
    assert len(world.server.calls) == requests
