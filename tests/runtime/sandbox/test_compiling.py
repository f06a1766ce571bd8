"""Later guests of a program start from what the first one compiled."""

from mstar_runtime.contract import Episode
from mstar_runtime.sandbox import Sandbox, host
from tests.scripted.models import NOTES

PROGRAM = (
    NOTES.partition("class KnowledgeBase")[0]
    + r"""import re
PATTERNS = [re.compile(r"(?P<word>[a-zé]+) (\d+)", re.I), re.compile("[a-zé]+"), re.compile("[a-zé]+", re.I)]
BYTES, SEEN = re.compile(rb"\d+"), []

class KnowledgeBase:
    def __init__(self, toolkit):
        pass

    def write(self, item, text):
        SEEN.append(text)
        if text == "fail":
            re.split("(", text)

    def read(self, query):
        found = [(each.findall("CAFÉ 12 thé"), each.groupindex, each.flags) for each in PATTERNS]
        order = [each for each in {"a", "b", "c", "d", "e", "f", "g", "h", 8, 0, 16}]
        return repr([found, BYTES.findall(b"a 12"), re.split(r"\s+", "a  b"), order, SEEN])
"""
)


def test_a_later_guest_does_as_the_first_and_knows_nothing_of_it(monkeypatch):
    monkeypatch.setattr(host, "_proven", {})
    results = []
    for text in ("first", "second"):
        with Sandbox(PROGRAM, complete=None, embedder=None) as sandbox:
            sandbox.write(None, Episode("1", text))
            read = sandbox.read([None])[0].text
            results.append((read.replace(text, "own"), sandbox.write(None, Episode("2", "fail")).error))
        assert all(host._proven.values())
    assert results[0] == results[1]
    assert "('CAFÉ', '12')" in results[0][0]
    assert "unterminated subpattern" in results[0][1]
