from benchmarks.data import datasets
from formats.base import Options
from formats.source import files_in
from intake import loading

FIRST = "Who,Said,Ticket,Mood\nines,I moved.,7,success\n"
LATER = FIRST + "tomas,So did I.,7,failure\ntomas,To Porto.,7,success\n"
COLUMNS = {"scope": "Who", "text": "Said", "id": ""}


def load(world, name, content, append=True, **columns):
    target = loading.Target(world.team, "moves", append)
    given = loading.read(files_in([(name, content.encode())]), Options(columns=columns), target)
    episodes = datasets.contents_of(loading.load(given, target).dataset).episodes
    return sorted((each.scope, each.id, each.text) for each in episodes)


def test_an_append_remembers_the_columns_that_it_does_not_state(world):
    load(world, "may.csv", FIRST, **{f"may.csv:{field}": header for field, header in COLUMNS.items()})
    whole = [("ines", "#1", "I moved."), ("tomas", "#1", "So did I."), ("tomas", "#2", "To Porto.")]
    assert load(world, "june.csv", LATER, text="Said", outcome="Mood") == whole
    assert len(load(world, "other.csv", "scope,text\nrui,Hello\n")) == 4
    assert len(load(world, "july.csv", LATER)) == 4


def test_a_replacement_forgets_the_columns(world):
    load(world, "may.csv", FIRST, **COLUMNS)
    load(world, "new.csv", "text\nHello\n", append=False)
    assert ("default", "7", "Bye") in load(world, "more.csv", "Who,text,Ticket\nines,Bye,7\n")


def test_a_log_that_was_mapped_as_a_table_is_appended_as_one(world):
    log = '{"model": "m", "messages": [{"role": "user", "content": "Hi"}], "summary": "A greeting"}'
    first = load(world, "a.jsonl", log, text="summary")
    assert load(world, "b.jsonl", log) == first == [("default", "#1", "A greeting")]
