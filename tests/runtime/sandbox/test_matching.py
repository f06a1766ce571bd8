"""`toolkit.match`: each word's likeness to the likest word of each text."""

import json
from dataclasses import replace

import pytest

from mstar_runtime.analysis import uses_vectors
from mstar_runtime.local.word_vectors import LEXICONS
from mstar_runtime.memory import Memory
from tests.runtime.memories import ask, models_that_record, program


def outcome_of(words, texts, lexicon=None):
    source = program(top="import json", read=f"json.dumps(self.toolkit.match({words!r}, {texts!r}))")
    with Memory(source, replace(models_that_record()[0], embedder=None, lexicon=lexicon)) as memory:
        return ask(memory, "Any question").outcome


def match(*given):
    return json.loads(outcome_of(*given).text)


def test_with_no_lexicon_words_are_compared_by_spelling_and_nothing_is_embedded():
    rows = match(["paint", "E-Mail", "книга", ""], ["I PAINT.", "She painted it by e-mail", "две книги", ""])
    assert rows == [[1, 0, 0, 0], [0.6761, 1, 0, 0], [0, 0, 0.6, 0], [0, 0, 0, 0]]


def test_a_script_with_no_spaces_is_compared_by_its_characters():
    rows = match(["北京", "กาแฟ", "iphone"], ["我住在北京用iPhone", "他在南京", "ฉันชอบกาแฟมาก"])
    assert rows == [[1, 0, 1], [0.3333, 0, 0], [0, 1, 0]]


def test_its_input_is_bounded():
    assert match(["a"] * 66, ["a", "b " * 1_000 + "a"]) == [[1] * 64 + [0, 0], [0] * 66]
    assert match(["a"], ["b"] * 499 + ["a"]) == [[0]] * 499 + [[1]]
    assert "500 texts at most" in outcome_of(["a"], ["a"] * 501).error
    assert "match takes a list of texts" in outcome_of("word", ["a"]).error


@pytest.mark.models
@pytest.mark.parametrize("embedder", LEXICONS)
def test_the_built_in_embedder_compares_by_meaning_whatever_else_is_in_the_call(embedder):
    words, texts = ["dog", "xylophonist", "2023"], ["Our puppy barks", "The tax is due", "A xylophonist, 2023", "北京"]
    puppy, tax, player, chinese = match(words, texts, LEXICONS[embedder])
    assert puppy[0] > 0.4 > 0.2 > tax[0]
    assert (player[1:], chinese) == ([1, 1], [0, 0, 0])
    assert match(["dog"], texts[:1], LEXICONS[embedder]) == [puppy[:1]]


def test_the_source_shows_that_a_program_needs_the_embedder():
    assert uses_vectors("self.toolkit.match(words, texts)")
    assert not uses_vectors("re.match('a', text) or PATTERN.match(text)")
