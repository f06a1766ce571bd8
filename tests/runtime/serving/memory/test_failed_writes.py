"""An acknowledged write can be recalled, or every recall says why not."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.upgrade import upgrade
from programs.catalogue import builtin_sources
from programs.trial import vet
from tests.runtime.serving.stores import PLAIN, everything_in, kind, models, on_sqlite
from tests.scripted.server import FILTERED, error

DATING = PLAIN.replace("append(raw_text)", 'append(f"{self.toolkit.episode.time:%Y} {raw_text}")')
PICKY = PLAIN.replace("append(raw_text)", 'append({"one": "1", "two": "2"}[raw_text])')
VECTORS = builtin_sources()["vector-search"] + "VERBATIM_QUERY = True\n"
EMBEDS = "\n    def consolidate(self):\n        self.toolkit.embed(self.notes)\n"


def refusing(word, fault=FILTERED):
    return lambda call: fault if word in call.text else None


def test_a_write_with_no_time_is_dated_now(opened):
    memory, before = opened(DATING), datetime.now(UTC).replace(tzinfo=None)
    time = memory.episode(memory.write("one")).time
    assert before <= time <= datetime.now(UTC).replace(tzinfo=None)
    assert memory.read("?") == f"{time.year} one"


def test_lint_tries_an_episode_with_no_time():
    [warning] = vet(DATING).warnings
    assert "an episode with no time" in warning


def test_a_write_that_the_program_fails_on_is_named_and_shown_until_it_is_forgotten(opened, store, applied):
    with opened(PICKY) as memory:
        memory.write_many(
            [
                {"text": text, "id": text[:3], "time": f"2026-01-0{day}"}
                for day, text in enumerate(("one", "xylophone", "two"), 1)
            ]
        )
    applied.clear()
    memory = opened(PICKY)
    recall = memory.recall("?")
    assert applied == []  # it came from the checkpoint
    assert (recall.text, recall.sources) == ("1\n2\nxylophone", ("xyl",))
    assert "'xyl'" in recall.degraded
    assert "KeyError" in recall.degraded
    past = memory.recall("?", now="2026-01-02")
    assert (past.text, past.degraded) == ("1", "")
    memory.forget(episode="xyl")
    assert memory.recall("?").degraded == ""
    assert b"xylophone" not in everything_in(store)


@on_sqlite
def test_a_read_logs_a_failed_write_and_an_answer_is_shown_it_unless_its_model_refuses(opened, server, caplog):
    memory = opened(PICKY)
    memory.write_many([{"text": text, "id": text[:3]} for text in ("one", "xylophone")])
    assert memory.read("?") == "1"
    assert "'xyl' was not fully taken in" in caplog.text
    memory.answer("?")
    assert "xylophone" in server.calls[-1].text
    server.fault = refusing("xylophone")
    memory.answer("And now?")
    assert "xylophone" not in server.calls[-1].text


@on_sqlite
def test_a_checkpoint_of_an_earlier_release_hides_no_failed_write(opened, store):
    with opened(PICKY) as memory:
        memory.write("three", id="lost")
    with closing(Journal(store)) as journal:
        [(state,)] = journal.run("SELECT state FROM checkpoints")
        journal.run("UPDATE checkpoints SET state = ?", state.partition(b"\n")[2])
    assert "'lost'" in opened(PICKY).recall("?").degraded


@on_sqlite
@pytest.mark.parametrize("fault", [FILTERED, error(400, "Invalid input.")], ids=["filtered", "rejected"])
def test_a_text_that_the_embedder_refuses_disables_neither_its_scope_nor_an_upgrade(
    opened, store, server, caplog, fault
):
    with opened(PLAIN) as memory:
        memory.write_many([{"text": text, "id": text} for text in ("one", "two", "rude", "three")], "acme")
    server.fault = refusing("rude", fault)
    upgrade(kind(VECTORS), store, **models(server.url))
    assert "In the scope 'acme': The episode 'rude'" in caplog.text
    server.calls.clear()
    memory = opened(VECTORS)
    assert sorted(memory.read("which?", "acme").split()) == ["one", "three", "two"]
    assert "'rude' was not fully taken in (The embedder refused" in memory.recall("which?", "acme").degraded
    assert not any("rude" in call.text for call in server.calls)
    memory.update("rude", "kind", "acme")
    assert memory.recall("which?", "acme").degraded == ""


@on_sqlite
def test_an_embedder_that_refuses_every_text_has_no_episode_left_out(opened, server):
    server.fault = error(400, "This model does not embed.")
    with opened(VECTORS) as memory:
        memory.write("one")
        assert "without the program" in memory.recall("?").degraded
    server.fault = lambda call: None
    recall = opened(VECTORS).recall("?")
    assert (recall.text, recall.degraded) == ("one", "")


@on_sqlite
def test_a_text_that_is_refused_in_a_consolidation_leaves_the_scope_working(opened, server):
    server.fault = refusing("rude")
    memory = opened(PLAIN + EMBEDS)
    memory.write("rude")
    assert memory.read("?") == "rude"
    assert "consolidation failed" in memory.recall("?").degraded


@on_sqlite
def test_a_refused_question_does_not_disable_a_program_that_learns_from_reads(opened, server):
    server.fault = refusing("rude")
    memory = opened(VECTORS + "STATEFUL_READ = True\n")
    memory.write("one")
    assert "refused" in memory.recall("rude?").degraded
    assert memory.recall("kind?").degraded == ""
