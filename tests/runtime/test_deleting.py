"""After `delete`, a memory is as one that never had the episode."""

from datetime import datetime

import pytest

from mstar_runtime.contract import Episode
from mstar_runtime.errors import ProgramError
from mstar_runtime.memory import Memory
from programs.catalogue import builtin_sources
from programs.trial import vet
from tests.runtime.memories import ask, models_that_record, program

HYBRID = builtin_sources()["hybrid-search"]
OTHERS = [Episode(f"e{n}", f"Ben: Parcel {n} went to town {n % 7} by rail.\n" * (1 + n % 15)) for n in range(60)]
SECRET = Episode("id-qqxj", "Ana: The parcel for town 3 hides the code zzkvw, by the rail.\n" * 90)
QUESTIONS = ["What is the code zzkvw?", "Which parcel went to town 3?", "rail"]


@pytest.fixture
def memory():
    made = []
    yield lambda source: made.append(Memory(source, models_that_record()[0])) or made[-1]
    for each in made:
        each.close()


def through_a_checkpoint(memory, old, source):
    new = memory(source)
    assert new.restore(old.checkpoint())
    return new


@pytest.mark.parametrize("place", [0, 25, 50])
@pytest.mark.parametrize("restored", [False, True])
def test_hybrid_search_reads_as_a_replay_without_the_episode_and_keeps_none_of_it(memory, place, restored):
    deleted, without = memory(HYBRID), memory(HYBRID)
    deleted.write([*OTHERS[:place], SECRET, *OTHERS[place:50]])
    assert ask(deleted, QUESTIONS[0]).sources[0] == SECRET.id
    deleted = through_a_checkpoint(memory, deleted, HYBRID) if restored else deleted
    assert deleted.delete(SECRET.id).error == ""
    assert not any(mark in deleted.checkpoint() for mark in (b"zkvw", b"qqxj"))
    without.write(OTHERS)
    for each in (through_a_checkpoint(memory, deleted, HYBRID), deleted):
        each.write(OTHERS[50:])
        assert each.recall(QUESTIONS) == without.recall(QUESTIONS)


def test_a_scrubbed_table_keeps_its_rowids(memory):
    source = program(
        init="self.db = toolkit.db; self.db.execute('CREATE TABLE t (id, text)')",
        write="self.db.execute('INSERT INTO t VALUES (?, ?)', [self.toolkit.episode.id, raw_text])",
        delete="self.db.execute('DELETE FROM t WHERE id = ?', [episode_id])",
        read="self.db.execute('SELECT rowid, id FROM t').fetchall()",
    )
    deleted = memory(source)
    deleted.write([SECRET, OTHERS[0]])
    deleted.delete(SECRET.id)
    assert b"zkvw" not in deleted.checkpoint()
    assert ask(through_a_checkpoint(memory, deleted, source), "?").context == "[(2, 'e0')]"


def test_the_clock_goes_back_with_the_last_episode(memory):
    deleted = memory(program(read="self.toolkit.now.year", delete="pass"))
    deleted.write([Episode("a", "", datetime(2020, 1, 1)), Episode("b", "", datetime(2021, 1, 1))])
    deleted.delete("b")
    assert ask(deleted, "?").context == "2020"


def test_a_helper_that_is_named_delete_is_not_trusted_to_forget(memory):
    source = program(delete="pass").replace("episode_id", "key")
    with pytest.raises(ProgramError, match="no `delete`"):
        memory(source).delete("a")
    assert "(self, episode_id)" in vet(source).warnings[0]


@pytest.mark.parametrize(
    ("delete", "read", "words"),
    [
        ("pass", "self.texts", "`read` differs"),
        ("pass", "0", "still holds"),
        ("self.texts.pop(0)", "0", "KeyError: 0 (in `delete`"),
        ("self.toolkit.llm_completion('x')", "0", "may call a model only in"),
    ],
)
def test_the_trial_refuses_a_delete_that_does_not_forget(delete, read, words):
    write = "self.texts[self.toolkit.episode.id] = raw_text"
    assert words in vet(program(init="self.texts = {}", write=write, read=read, delete=delete)).error


def test_hybrid_search_passes_the_trial():
    assert vet(HYBRID).findings == ()
