"""A scope that does not exist costs little, and is still read as its program would read it."""

import pytest

from mstar_runtime.sandbox import host
from tests.scripted.models import NOTES


def program(when_empty):
    return (
        NOTES.partition("class KnowledgeBase")[0]
        + f"""VERBATIM_QUERY, ASKED = True, []

def quietly(look):
    try:
        return look()
    except Exception:
        return ""

class KnowledgeBase:
    def __init__(self, toolkit):
        self.toolkit, self.texts = toolkit, []

    def write(self, item, text):
        self.texts.append(text)

    def read(self, query):
        return " ".join(self.texts) or {when_empty}
"""
    )


@pytest.fixture
def launched(monkeypatch):
    started, launch = [], host.launch
    monkeypatch.setattr(host, "launch", lambda **options: started.append(1) or launch(**options))
    return started


def test_unknown_scopes_start_no_sandbox(opened, launched):
    memory = opened(program('""'))
    memory.read("?", "nobody")
    launched.clear()
    assert [memory.recall("?", user).text for user in "abc"] == ["", "", ""]
    assert launched == []
    memory.write("one", "a")
    assert memory.read("?", "a") == "one"


@pytest.mark.parametrize("when_empty", ['""', '"Nothing yet."'])
def test_unknown_scopes_close_no_open_one(opened, launched, when_empty):
    memory = opened(program(when_empty), max_open_scopes=1)
    memory.write("one", "known")
    memory._parts.follower.wait(None)
    assert {memory.read("?", user) for user in "abc"} == {when_empty.strip('"')}
    launched.clear()
    assert memory.read("?", "known") == "one"
    assert launched == []


@pytest.mark.parametrize(
    "when_empty",
    [
        'quietly(lambda: "".join(vars(query).values()))',
        'quietly(lambda: self.toolkit.messages[-1]["content"])',
        'ASKED.append("".join(vars(query).values())) or "".join(ASKED)',
    ],
)
def test_an_empty_memory_that_looks_at_the_question_sees_only_its_own(opened, when_empty):
    memory = opened(program(when_empty))
    assert [memory.read(f"Who is {user}?", user) for user in "ab"] == ["Who is a?", "Who is b?"]
