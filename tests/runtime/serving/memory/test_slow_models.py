import pytest

from mstar_runtime.errors import Unavailable
from programs import catalogue
from tests.runtime.serving.stores import STATEFUL
from tests.scripted.server import bad_key, error


def test_a_write_is_durable_while_the_model_hangs(opened, answering):
    answering.clear()
    opened().write("The kettle is blue")
    other = opened()
    assert [each.text for each in other.episodes()] == ["The kettle is blue"]
    answering.set()
    assert other.read("?") == "The kettle is blue"


def test_a_write_is_extracted_without_a_read(opened, server):
    with opened() as memory:
        memory.write("The kettle is blue")
    assert len(server.calls) == 1


def test_a_slow_model_degrades_a_recall_and_leaves_no_trace(opened, answering):
    memory = opened()
    memory.write("The kettle is blue")
    memory.read("?")
    answering.clear()
    memory.write("The ladder is tall")
    late = memory.recall("Which ladder?", timeout=0.5)
    assert late.degraded
    assert sorted(late.text.split("\n")) == ["The kettle is blue", "The ladder is tall"]
    answering.set()
    whole = memory.recall("Which ladder?")
    assert (whole.text, whole.degraded) == ("The kettle is blue\nThe ladder is tall", "")


def test_in_an_outage_it_searches_with_the_question_and_replays_so(opened, server):
    memory = opened(STATEFUL.replace("append(query.text)", "append('asked ' + query.text)"))
    server.fault = bad_key("key")
    recall = memory.recall("Where?")
    assert recall.text == "asked Where?"
    assert "question itself" in recall.degraded
    assert opened(memory.source).recall("When?").text == "asked Where?\nasked When?"


def test_an_episode_of_an_outage_is_extracted_by_a_later_read(opened, server):
    server.fault = bad_key("key")
    memory = opened()
    memory.write("The kettle is blue")
    with pytest.raises(Unavailable):
        memory.read("?")
    assert "not yet extracted" in memory.recall("?").degraded
    memory.close()
    server.fault = lambda call: None
    assert opened().read("?") == "The kettle is blue"


def test_without_its_embedder_it_matches_words(opened, server):
    server.fault = bad_key("key")
    memory = opened(catalogue.builtin_sources()["vector-search"])
    kettle, _ = memory.write_many([{"text": "The kettle is blue"}, {"text": "The ladder is tall"}])
    recall = memory.recall("Which kettle?")
    assert recall.sources[0] == kettle
    assert "without the program" in recall.degraded


def test_a_refused_extraction_is_not_sent_again(opened, server):
    refusal = error(400, "The prompt was filtered.", "content_filter")
    server.fault = lambda call: refusal if "rude" in call.text else None
    with opened() as memory:
        memory.write("rude", time="2026-02-01")
    with opened() as memory:
        memory.write("kind", time="2026-01-01")
        assert memory.read("?").strip() == "kind"
    assert sum("rude" in call.text for call in server.calls) == 1


def test_closing_says_that_a_write_is_not_yet_applied(opened, answering, caplog):
    answering.clear()
    memory = opened()
    memory.write("one")
    memory.close(0)
    assert "not yet applied" in caplog.text
