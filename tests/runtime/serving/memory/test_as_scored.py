import pytest

from mstar_runtime.serving.running.reading import Reader
from mstar_runtime.serving.scored import ScoredWith
from tests.runtime.serving.stores import DELETING, EXTRACTING, PLAIN, STATEFUL, kind, models


def test_the_prompt_is_what_the_scored_agent_is_told(opened, server):
    memory = opened(EXTRACTING.replace('KNOWLEDGE = ""', 'KNOWLEDGE = "Rooms have numbers."'))
    memory.write("The kettle is blue")
    prompt = memory.recall("Which kettle?", now="2026-03-02").prompt
    memory.answer("Which kettle?", now="2026-03-02")
    assert prompt == server.calls[-1].messages[0]["content"]
    assert "Rooms have numbers." in prompt


def test_a_recall_names_its_sources(opened):
    memory = opened(DELETING)
    memory.write("one", id=1)
    assert memory.recall("?").sources == ("1",)


def test_the_query_step_sees_the_conversation(opened, server):
    turns = [("user", "Order 41 is late."), ("assistant", "Cancel it?"), ("user", "Yes, cancel it.")]
    opened().recall([{"role": role, "content": text} for role, text in turns])
    assert "Order 41" in server.calls[-1].text


def test_a_late_episode_takes_its_place(opened):
    with opened(PLAIN) as memory:
        memory.write("march", time="2026-03-01")
        memory.write("undated")
        memory.read("?")
        memory.write("january", time="2026-01-01")
        assert memory.read("?") == "january\nmarch\nundated"
    memory = opened(PLAIN)
    memory.write("february", time="2026-02-01")
    assert memory.read("?") == "january\nfebruary\nmarch\nundated"


def test_now_hides_its_own_moment_and_later_ones(opened):
    with opened(PLAIN) as memory:
        memory.write_many([{"text": str(day), "time": f"2026-01-0{day}"} for day in (1, 2, 3)])
    memory = opened(PLAIN)
    moments = ["2026-01-02", "2026-01-02T00:01", None, "2025-01-01"]
    assert [memory.read("?", now=now) for now in moments] == ["1", "1\n2", "1\n2\n3", ""]


def test_a_read_of_the_past_changes_nothing(opened):
    memory = opened(STATEFUL)
    memory.write("march", time="2026-03-01")
    assert [memory.read(each, now="2026-01-01") for each in "ab"] == ["a", "b"]
    assert memory.read("c") == "march\nc"


def test_every_handle_consolidates_at_the_same_points(opened):
    source = PLAIN + "\n    def consolidate(self):\n        self.notes.append('|')\n"
    one, other = opened(source), opened(source)
    one.write("a")
    one.read("?")
    other.write("b")
    assert [other.read("?"), one.read("?")] == ["a\n|\nb\n|"] * 2


def test_now_hides_an_episode_that_is_written_during_the_query_step(opened, monkeypatch):
    memory, query = opened(PLAIN), Reader._query
    memory.write("early", time="2026-01-01")

    def meanwhile(reader, asking):
        memory.write("late", time="2026-03-01")
        return query(reader, asking)

    monkeypatch.setattr(Reader, "_query", meanwhile)
    assert memory.read("?", now="2026-02-01") == "early"


@pytest.mark.parametrize(("own_clocks", "day"), [(True, 2), (False, 3)])
def test_times_are_shown_on_the_clock_that_it_was_scored_with(own_clocks, day, server):
    dating = kind(PLAIN.replace("append(raw_text)", "append(str(self.toolkit.episode.time.date()))"))
    dating.scored = ScoredWith(own_clocks=own_clocks)
    with dating(**models(server.url)) as memory:
        memory.write("evening", time="2026-03-02T20:00-08:00")
        recall = memory.recall("?", now="2026-03-02T21:00-08:00")
    assert recall.text == f"2026-03-0{day}"
    assert f"Today is {day} March 2026." in recall.prompt
