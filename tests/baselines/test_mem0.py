"""The real Mem0, on scripted models."""

import sys
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from baselines import references
from baselines.kinds.base import Place
from baselines.kinds.mem0_inputs import messages_of
from baselines.kinds.mem0ai import Mem0Memory
from mstar_runtime.contract import Episode
from providers.billing.caps import Caps
from providers.choices import builtin_reader
from tests.runtime.server.libraries import need_library

pytestmark = pytest.mark.servers  # it takes seconds to import


@pytest.fixture(autouse=True)
def installed():
    need_library("mem0")


def test_its_extraction_is_costed(world, houses):
    world.price()
    evaluation = world.evaluate(references.find(world.team, "mem0ai"), houses)
    assert evaluation.score == 1
    assert evaluation.write_cost["calls"] == 1
    assert evaluation.write_cost["cost"] > 0


def test_its_calls_are_capped(world, houses):
    evaluation = world.evaluate(references.find(world.team, "mem0ai"), houses, caps=Caps(None, 3))
    assert evaluation.account.lane.pause_kind == "cap"
    assert len(world.server.calls) == 3


def test_scoring_it_again_is_free(world, houses):
    world.evaluate(references.find(world.team, "mem0ai"), houses)
    assert world.evaluate(references.find(world.team, "mem0ai"), houses).account.calls == 0


def test_a_reply_that_it_cannot_use_is_not_measured(world, houses):
    world.server.respond = lambda call: "No." if "## New Messages" in call.text else world.script(call)
    assert world.evaluate(references.find(world.team, "mem0ai"), houses).status == "not_measured"


def test_without_extraction_it_keeps_each_turn_with_its_date(world):
    records = [
        {"text": "Ana: The kettle is in the attic.\nBo: The kettle is red.", "time": "2026-03-02"},
        {"question": "Where is the kettle?", "answer": "attic"},
    ]
    evaluation = world.evaluate(references.find(world.team, "mem0ai:infer=false"), world.dataset(records))
    assert "[2026-03-02] Bo: The kettle is red." in evaluation.results.get().trace["context"].split("\n")
    assert evaluation.write_cost["calls"] == 0
    assert sys.modules["mem0.memory.telemetry"].MEM0_TELEMETRY is False


def test_the_built_in_reader_cannot_extract_for_it(world, houses):
    cast = replace(world.cast, agent=builtin_reader(world.team))
    assert "infer=false" in world.evaluate(references.find(world.team, "mem0ai"), houses, cast=cast).error


@pytest.mark.parametrize(("time", "date"), [("2023-05-08T23:30:00-07:00", "2023-05-08"), (None, "unknown")])
def test_its_extraction_is_told_the_true_date_and_roles(world, time, date):
    text = "user: Which flights?\nassistant: These two:\n\nFlight: HAT1\nFlight: HAT2"
    records = [{"text": text, "time": time}, {"question": "Which flight?", "answer": "HAT1"}]
    world.evaluate(references.find(world.team, "mem0ai"), world.dataset(records))
    [prompt] = [call.messages[-1]["content"] for call in world.server.calls if "## New Messages" in call.text]
    assert f"## New Messages\n{text}\n\n\n## Observation Date\n{date}\n\n## Current Date\n{date}\n" in prompt


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        (
            "Ana (user): Hi\nthere\nfind (tool): {\n}",
            [("user", "Ana (user): Hi\nthere"), ("assistant", "find (tool): {\n}")],
        ),
        ("assistant: Do this.\nTip: a\nTip: b", [("assistant", "Do this.\nTip: a\nTip: b")]),
        ("Ana: Hi\nAssistant: Yes?\nAna: Bye", [("user", "Ana: Hi"), ("assistant", "Yes?"), ("user", "Ana: Bye")]),
        ("Assistant managers met.\n\nBo: Good.", [("user", "Assistant managers met."), ("user", "Bo: Good.")]),
    ],
)
def test_an_episode_is_split_into_its_turns(text, turns):
    assert [(each["role"], each["content"]) for each in messages_of(text, labelled=False)] == turns


def test_it_finds_by_keyword_what_the_vectors_cannot_tell_apart():
    alike = SimpleNamespace(embed=lambda texts: [[1.0, 0.0]] * len(texts))
    place = Place("scope", {"infer": False, "top_k": 1})
    with closing(Mem0Memory(place, SimpleNamespace(embedder=alike))) as memory:
        memory.write([Episode(text="The kettle is red.\nShe painted the shed.\nThe bus is late.", id="e")])
        [recall] = memory.recall(["Who is painting?"])
    assert recall.outcome.text == "She painted the shed."
