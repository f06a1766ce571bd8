"""What a recall asks of the model, and what it gives beside its text."""

from dataclasses import replace
from datetime import datetime

import pytest

from mstar_runtime.chat import Message, ToolCall
from mstar_runtime.contract import Episode
from mstar_runtime.memory import Memory
from mstar_runtime.sandbox import twins
from programs.trial import vet
from tests.runtime.memories import ask, models_that_record, program

SOURCE = program(write="item.fact", read="query.text")
EARLIER = [Message("assistant", "Shall I cancel order 41?", (ToolCall("1", "find_order", '{"id": 41}'),))]
RELEASED_ENDING = "Its fields:\n- text (string)\n\n<request>\nYes, cancel it.\n</request>\n"


def query_prompt(earlier, **settings):
    models, requests = models_that_record()
    with Memory(SOURCE, replace(models, **settings)) as memory:
        ask(memory, "Yes, cancel it.", earlier=[earlier])
    return requests[0].messages[0].content


def test_the_query_step_sees_the_conversation():
    assert 'assistant: Shall I cancel order 41? find_order({"id": 41})\n' in query_prompt(EARLIER)


def test_it_sees_only_the_end_of_a_long_one():
    prompt = query_prompt([Message("user", f"turn{n} " * 9_000) for n in range(99)])
    assert "turn98" in prompt
    assert len(prompt) < 17_000


@pytest.mark.parametrize("earlier", [[], [Message("system", "Be kind.")]])
def test_with_no_earlier_turn_the_request_is_the_released_one(earlier):
    assert query_prompt(earlier).endswith(RELEASED_ENDING)


def test_scores_that_began_without_the_conversation_can_go_on_without_it():
    assert query_prompt(EARLIER, query_sees_earlier=False) == query_prompt([])


def test_a_verbatim_recall_asks_no_model():
    models, requests = models_that_record()
    with Memory(SOURCE, models) as memory:
        assert ask(memory, "Where?", verbatim=True).context == "Where?"
    assert requests == []


@pytest.mark.parametrize("now", [None, datetime(2025, 3, 2)])
def test_the_prompt_is_the_one_that_was_scored(now):
    models, requests = models_that_record()
    with Memory(SOURCE, models) as memory:
        recall = ask(memory, "Where?", now=now)
        memory.answer((Message("user", "Where?"),), recall)
        assert memory.prompt(recall) == requests[-1].messages[0].content


def test_overlapping_reads_each_have_their_own_sources():
    read = "[(self.toolkit.cite(each), self.toolkit.llm_completion('x')) for each in (query.text, 'z', query.text)]"
    with Memory(program(top="LIMITS = {'read_calls': 3}", read=read), models_that_record()[0]) as memory:
        assert [each.sources for each in memory.recall(["a", "b"], verbatim=True)] == [("a", "z"), ("b", "z")]


def test_the_trial_warns_of_a_source_that_is_no_episode():
    assert "no episode's id" in vet(program(read="self.toolkit.cite('page 4')")).warnings[0]


def test_a_long_lived_memory_stops_keeping_its_writes_on_the_host(monkeypatch):
    monkeypatch.setattr(twins, "MOST_CHANGES", 3)
    with Memory(program(), models_that_record()[0]) as memory:
        memory.write([Episode(str(n), "text") for n in range(9)])
        assert memory._program._twins._changes == []
