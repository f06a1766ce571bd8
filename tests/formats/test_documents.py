from datetime import datetime

import pytest

from formats import read_files
from formats.base import Options
from formats.records import DataError
from formats.source import files_in
from tests.world import contents_of


def test_front_matter_gives_the_date_though_its_lines_end_in_spaces():
    assert contents_of("--- \ndate: 2026-07-04 \n--- \nMinutes", "a.md").episodes[0].time == datetime(2026, 7, 4)


def folder(members):
    return read_files(files_in((f"data/{name}", text.encode()) for name, text in members.items()), Options())


@pytest.mark.parametrize(
    "data",
    ['{"scope": "ines", "text": "Hi"}', '{"user": "ines", "messages": [{"role": "user", "content": "Hi"}]}'],
    ids=["table", "log"],
)
def test_documents_beside_episodes_are_left_out_and_named(data):
    contents = folder({"a.jsonl": data, "README.md": "About", "todo.txt": "Export again"})
    assert len(contents.episodes) == 1
    assert "left out: data/README.md, data/todo.txt." in " ".join(contents.warnings)


def test_a_document_that_a_case_cites_or_that_is_filed_under_a_scope_is_kept():
    table = "scope,text,question,answer,evidence\nines,Hi,,,\nines,,Q?,A,lease.md"
    contents = folder({"a.csv": table, "lease.md": "Porto", "ines/call.md": "Braga", "todo.md": "Export again"})
    assert {episode.text for episode in contents.episodes} == {"Hi", "Porto", "Braga"}


def test_documents_beside_questions_alone_are_their_episodes():
    contents = folder({"a.csv": "question,answer\nQ?,A", "lease.md": "Porto", "README.md": "About"})
    assert [episode.id for episode in contents.episodes] == ["lease.md"]


def test_a_readme_does_not_stand_in_for_a_table_that_cannot_be_read():
    with pytest.raises(DataError, match="no column for an episode's text"):
        folder({"a.csv": "Nr,Inhalt\n1,Hallo", "README.md": "About"})
