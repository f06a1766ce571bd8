"""The real Mem0, on scripted models."""

import sys
from dataclasses import replace

import pytest

from benchmarks.outside import references
from benchmarks.outside.kinds import mem0ai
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


def test_its_recalls_are_not_replayed_once_it_has_keyword_search(monkeypatch):
    def version(*installed):
        monkeypatch.setattr(mem0ai, "find_spec", lambda name: name if name in installed else None)
        return mem0ai.Mem0().version

    assert version("mem0") != version("mem0", "fastembed")
