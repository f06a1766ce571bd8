"""A change costs no rebuild where that cannot show, and the memory reads as a rebuilt one does."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from mstar_runtime.memory import ProgramMemory
from mstar_runtime.serving.running import any_order
from programs import catalogue
from tests.runtime.serving.stores import DELETING, PLAIN, everything_in

HYBRID = catalogue.builtin_sources()["hybrid-search"]
WORDS = ["kettle", "ladder", "garden", "piano", "moved", "bought", "yesterday", "last week", "Lisbon", "two", "blue"]
START = datetime(2024, 3, 1, 23, tzinfo=UTC)


def some_text(draw):
    lines = []
    for _ in range(draw.randint(1, 3)):
        said = " ".join(draw.sample(WORDS, draw.choice([1, 2, 7])))
        lines.append(f"{draw.choice(['Ana', 'Ben', 'user'])}: {said}{draw.choice('.?')}")
    return "\n".join(lines)


def some_time(draw):
    """Few enough to tie, on clocks that show different days."""
    return (START + timedelta(days=draw.randrange(10))).astimezone(timezone(timedelta(hours=draw.choice([-8, 0, 9]))))


def notes(count):
    return [
        {"id": f"n{n}", "text": f"Note {n} is about the kettle", "time": START + timedelta(n)} for n in range(count)
    ]


def test_hybrid_search_is_known():
    digest = any_order.digest_of(HYBRID)
    assert digest in any_order.KNOWN, "Its code has changed. Put this digest in KNOWN, and see that this file passes."


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_it_reads_as_if_it_were_rebuilt(seed, opened):
    draw, ids = random.Random(seed), [f"e{n}" for n in range(30)]
    handles = [opened(HYBRID), opened(HYBRID)]
    handles[0].write_many([{"id": each, "text": some_text(draw), "time": some_time(draw)} for each in ids])
    oracle = opened(f"{HYBRID}\nUNKNOWN = True\n")
    for step in range(24):
        which = draw.randrange(2)
        match draw.choice(["write", "text", "time", "forget", "reopen"]):
            case "write":
                ids.append(handles[which].write(some_text(draw), time=some_time(draw), id=f"later{step}"))
            case "text":
                handles[which].update(draw.choice(ids), some_text(draw))
            case "time":
                handles[which].update(draw.choice(ids), time=some_time(draw))
            case "forget":
                handles[which].forget(episode=ids.pop(draw.randrange(len(ids))))
            case "reopen":
                handles[which].close()
                handles[which] = opened(HYBRID)
        questions = [f"What did Ana say of the {draw.choice(WORDS)} {when}?" for when in ("", "yesterday")]
        reader, now = draw.choice(handles), draw.choice([None, some_time(draw)])
        ours = [reader.recall(question, now=now) for question in questions]
        oracle._parts.scopes.discard("default")  # unsaved, so each step is built from nothing
        theirs = [oracle.recall(question, now=now) for question in questions]
        for one, other in zip(ours, theirs, strict=True):
            assert (one.prompt, one.sources, one.degraded) == (other.prompt, other.sources, ""), step


def test_a_change_writes_only_its_own_episode(opened, applied):
    memory = opened(HYBRID)
    memory.write_many(notes(20))
    memory.write("The piano comes", time=datetime(2999, 1, 1))
    memory.read("kettle?")
    applied.clear()
    memory.update("n1", "The ladder is red")
    memory.write("The ladder is old", time=START - timedelta(1))
    memory.write("The ladder is gone")
    assert [word in memory.read("ladder?") for word in ("red", "old", "gone")] == [True] * 3
    assert sorted(applied) == ["The ladder is gone", "The ladder is old", "The ladder is red"]


def test_an_earlier_now_writes_only_what_the_last_one_hid(opened, applied):
    with opened(HYBRID) as memory:
        memory.write_many(notes(20))
    memory = opened(HYBRID)
    applied.clear()
    assert "Note 17" not in memory.read("Note 17?", now=START + timedelta(17))
    assert "Note 17" in memory.read("Note 17?", now=START + timedelta(18))
    assert applied == ["Note 17 is about the kettle"]


@pytest.mark.parametrize("warm", [False, True])
def test_a_forgetting_leaves_a_checkpoint_without_the_text(warm, opened, store, applied):
    secrets = [{"id": word, "text": f"Zed{word}: It is {word}", "time": START} for word in ("xylophone", "quokka")]
    with opened(HYBRID) as memory:
        memory.write_many([*notes(5), *({**each, "id": str(n)} for n, each in enumerate(secrets))])
    applied.clear()
    with opened(HYBRID) as memory:
        for number in "01":
            warm and memory.read("xylophone or quokka?")
            memory.forget(episode=number)
    assert "kettle" in opened(HYBRID).read("kettle?")
    assert applied == []
    assert [word in everything_in(store) for word in (b"xyloph", b"quokk", b"kettl")] == [False, False, True]


def test_a_child_is_known_only_while_its_code_is_the_same():
    tuned = HYBRID.replace("POOL = 300", "POOL = 9").replace('INSTRUCTION_RESPONSE = ""', 'INSTRUCTION_RESPONSE = "Hi"')
    tuned = tuned.replace("WEIGHTS = {", 'WEIGHTS = {"other": -0.5,')
    assert tuned != HYBRID
    assert any_order.takes_any_order(tuned)
    for old, new in [
        ("episode = self.toolkit.episode", "episode = self.toolkit.episode; self.last = raw_text"),
        ("POOL = 300", "POOL = 300; KEPT = []"),
        ("POOL = 300", "POOL = len(globals())"),
        ("class KnowledgeBase:", "@dataclass\nclass KnowledgeBase:"),
    ]:
        assert not any_order.takes_any_order(HYBRID.replace(old, new))


def test_a_program_for_which_order_matters_is_rebuilt_though_it_has_delete(opened):
    memory = opened(DELETING)
    memory.write("second", time=START)
    memory.read("?")
    memory.write("first", time=START - timedelta(1))
    assert memory.read("?").split() == ["first", "second"]


def test_an_episode_in_the_future_is_all_that_later_writes_repeat(opened, applied):
    with opened(PLAIN) as memory:
        memory.write_many(notes(70))
        memory.write("future", time=datetime(2999, 1, 1))
    for text in ("one", "two"):
        applied.clear()
        with opened(PLAIN) as memory:
            assert memory.read("?").split()[-1] == "future"
            memory.write(text)
            assert memory.read("?").split()[-2:] == [text, "future"]
        assert applied == ["future", text, "future"]


def test_an_episode_that_is_updated_while_a_view_of_the_past_opens_stays_hidden(opened, monkeypatch):
    with opened(HYBRID) as memory:
        memory.write_many(notes(8))
    memory, other, restore = opened(HYBRID), opened(PLAIN), ProgramMemory.restore

    def restore_beside_an_update(self, data):
        monkeypatch.setattr(ProgramMemory, "restore", restore)
        other.update("n7", "The ladder is red")
        return restore(self, data)

    monkeypatch.setattr(ProgramMemory, "restore", restore_beside_an_update)
    recall = memory.recall("Which note is about the kettle?", now=START + timedelta(6))
    assert (sorted(recall.sources), recall.degraded) == ([f"n{n}" for n in range(6)], "")
