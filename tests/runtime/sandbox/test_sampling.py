"""A program that asks the same thing again with a temperature gets another reply, and the same ones on a rerun."""

import itertools

import pytest

from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Reply, Request
from mstar_runtime.contract import Episode
from mstar_runtime.door import Door
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.records.scope_store import ScopeStore
from tests.runtime.sandbox.test_sandbox import Words, reading, sandbox


class Counting:
    identity, max_tokens = "counting", 10

    def __init__(self):
        self.numbers = itertools.count()

    def send(self, request):
        return Reply(str(next(self.numbers)))


@pytest.fixture
def door():
    journal = Journal(":memory:")
    yield Door(Counting(), ScopeStore(journal, "scope", Words(), "", {}), Throttle(8))
    journal.close()


def votes(door, questions, temperature=1.0, top=""):
    body = f"return ' '.join(self.toolkit.llm_completion(query.text, temperature={temperature}) for _ in range(3))"
    with sandbox(reading(body, f"LIMITS = {{'read_calls': 3}}\n{top}"), door.ask) as box:
        return [outcome.text.split() for outcome in box.read([{"text": each} for each in questions])]


def test_each_sample_has_its_own_reply(door):
    assert votes(door, "a") == [["0", "1", "2"]]


@pytest.mark.parametrize("temperature", [None, 0])
def test_without_a_temperature_the_reply_is_used_again(door, temperature):
    assert votes(door, "a", temperature) == [["0", "0", "0"]]


def test_the_first_sample_is_stored_as_a_plain_request(door):
    stored = door.ask(Request((Message("user", "a"),), stage="toolkit", temperature=1.0))
    assert votes(door, "a")[0][0] == stored.text


def test_overlapped_reads_replay_whatever_is_read_beside_them(door):
    first = votes(door, "abcab")
    assert votes(door, "ba") == [first[4], first[3]]
    assert next(door.backend.numbers) == 9


def test_reads_that_change_the_memory_sample_afresh(door):
    assert votes(door, "aa", top="STATEFUL_READ = True") == [["0", "1", "2"], ["3", "4", "5"]]


def test_writes_sample_afresh_and_replay(door):
    def written():
        source = reading("return ' '.join(self.notes)")
        source = source.replace("append(item.fact)", "append(self.toolkit.llm_completion('a', temperature=1))")
        with sandbox(source, door.ask) as box:
            for key in "abc":
                box.write({}, Episode(key, ""))
            return box.read([{}])[0].text

    assert [written(), written()] == ["0 1 2", "0 1 2"]
