from pathlib import Path

import pytest

from programs import library
from programs.facts import facts_of, species_of
from tests.scripted.models import LEAN, NOTES


def design(name):
    return (Path(library.__file__).parent / f"{name}.py").read_text()


@pytest.mark.parametrize(
    ("name", "species"),
    [
        ("no_memory", "No memory"),
        ("full_context", "Raw text in Python values, not searched"),
        ("vector_search", "Raw text in vectors, found by meaning"),
        ("dynamic_cheatsheet", "A model's notes in Python values, not searched"),
        ("locomo_observations", "Extracted fields in vectors, found by meaning"),
        ("hybrid_search", "Raw text in vectors, found by meaning and keywords"),
    ],
)
def test_known_designs_are_told_apart(name, species):
    assert str(species_of(design(name))) == species


def test_a_table_that_is_queried():
    source = NOTES.replace("self.notes[-KEEP:]", "self.toolkit.db.execute('SELECT fact FROM facts WHERE who = ?')")
    assert str(species_of(source)) == "Extracted fields in tables, found by SQL"


def test_only_fields_that_are_used_count():
    assert species_of(NOTES).fields == ("fact",)
    assert species_of(LEAN).fields == ()


def test_a_store_that_is_only_mentioned_does_not_count():
    source = NOTES.replace('"""Notes"""', '"""Notes, with no chroma"""  # toolkit.db and fts5 would be too slow')
    assert dict(facts_of(source).lines)["Stores in"] == "plain Python values"
