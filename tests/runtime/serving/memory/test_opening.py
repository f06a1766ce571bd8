import sqlite3
from contextlib import closing

import pytest

from mstar_runtime.serving.failures import JournalError
from tests.runtime.serving.stores import PLAIN, kind

Memory = kind(PLAIN)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("mysql://me:secret@127.0.0.1:1/x", "not mysql://"),
        ("sqlite:///memory.db", "not sqlite://"),
        ("postgresql+psycopg://me:secret@/x?no_such_option=1", "address must be like"),
        ("missing/memory.db", "There is no folder"),
        (".", "is a folder"),
    ],
)
def test_a_store_that_cannot_be_opened_is_explained_with_no_password(path, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(JournalError, match=cause) as refusal:
        Memory(path)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["missing/memory.db", ".", "notes.txt", "other.db"])
def test_a_refusal_names_no_path(name, tmp_path):
    (tmp_path / "notes.txt").write_text("This is no database.")
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    with pytest.raises(JournalError) as refusal:
        Memory(tmp_path / name)
    assert tmp_path.name not in str(refusal.value)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Memory("~/memory.db").close()
    assert (tmp_path / "memory.db").exists()


def test_an_empty_path_is_refused():
    with pytest.raises(ValueError, match="`path` is empty"):
        Memory("")


def test_an_unknown_argument_is_named():
    with pytest.raises(TypeError, match="Memory has no argument `modle`"):
        Memory(modle="x")
