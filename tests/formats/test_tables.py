import csv
import gzip
import io
import json
import zipfile
from datetime import datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.data.digest import digest_of
from benchmarks.data.splits import seal
from formats import read_files, read_sample, source
from formats.base import Options
from formats.records import DataError
from formats.source import files_in
from tests.scripted.models import jsonl, rows
from tests.world import contents_of

HEADER = ["scope", "id", "time", "text", "question", "answer", "evidence"]
TABLE = [
    ["café", "1", "2026-03-02", 'Zoë: we moved; it\'s "big", really.\nBen: good', "", "", ""],
    ["café", "2", "2026-03-25", "=Zoë: it costs 40 €", "", "", ""],
    ["café", "", "", "", "What does it cost?", "40", "2"],
]
RECORDS = [{name: cell for name, cell in zip(HEADER, row, strict=True) if cell} for row in TABLE]


def delimited(table=TABLE, header=HEADER, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows([header, *table])
    return text.getvalue()


def dated(first, second):
    return delimited([[*row[:2], time, *row[3:]] for row, time in zip(TABLE, (first, second, ""), strict=True)])


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    typed = [
        ["café", 1, datetime(2026, 3, 2), TABLE[0][3]],
        ["café", 2.0, datetime(2026, 3, 25), TABLE[1][3]],
        ["café", None, None, None, TABLE[2][4], 40, 2],
    ]
    for row in (["Export of notes"], [], HEADER, *typed):
        book.active.append(row)
    book.active["D5"].data_type = "s"
    book.save(file)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.table({name: [row[i] or None for row in TABLE] for i, name in enumerate(HEADER)}), file
    )
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


SPELLINGS = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "excel-hint.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "tabs.txt": delimited(delimiter="\t").encode("utf-16"),
    "marked.csv": delimited().encode("utf-8-sig"),
    "windows.csv": delimited().encode("cp1252"),
    "headers.csv": delimited(
        header=[" Customer ID", "ID ", "Created_At", "BODY", "Question", "Expected Answer", "Evidence"]
    ),
    "titled.csv": "Our notes, March\n\n" + delimited([TABLE[0], [], [""] * 7, *TABLE[1:]]),
    "day-first.csv": dated("02/03/2026", "25/03/2026"),
    "month-first.csv": dated("3/2/26", "3/25/26"),
    "words.csv": dated("March 2nd, 2026", "25 Mar 2026 00:00"),
    "numbers.csv": dated("46083", "1774396800000"),
    "zoned.csv": dated("2026-03-02T00:00:00+00:00", "2026-03-25T00:00:00Z"),
    "array.json": json.dumps(RECORDS, indent=2),
    "nested.json": json.dumps({"episodes": RECORDS[:2], "cases": RECORDS[2:]}),
    "shuffled.jsonl": jsonl(RECORDS[::-1]).replace("\n", "\r\n\r\n"),
    "packed.jsonl.gz": gzip.compress(jsonl(RECORDS).encode()),
    "two.zip": zipped(
        {"a/episodes.csv": delimited(TABLE[:2]), "a/cases.jsonl": jsonl(RECORDS[2:]), "__MACOSX/._x": "junk"}
    ),
    "book.xlsx": workbook(),
    "table.parquet": parquet(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_as_people_save_it_has_the_clean_files_digest(name):
    clean = contents_of(RECORDS)
    assert clean.episodes[0].text == TABLE[0][3]
    assert clean.episodes[1].time == datetime(2026, 3, 25)
    assert clean.cases[0].evidence[0].episode == "2"
    assert digest_of(contents_of(SPELLINGS[name], name)) == digest_of(clean)


def test_other_content_has_another_digest():
    assert digest_of(contents_of(delimited().replace("40", "41"), "a.csv")) != digest_of(contents_of(RECORDS))


def test_an_ambiguous_date_names_the_option_that_settles_it():
    with pytest.raises(DataError, match=r"line 2: 03/04/2026 could have.*--dates day-first"):
        contents_of(dated("03/04/2026", "05/04/2026"), "a.csv")
    assert contents_of(dated("03/04/2026", "05/04/2026"), "a.csv", dates="day-first").episodes[0].time == datetime(
        2026, 4, 3
    )


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.jsonl", '{"text": "a"}\n{"text": oops}\n', "line 2, column 10: this is not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n[1]\n', "line 2: each line must be a JSON object"),
        ("a.jsonl", '{"text": "a"}\n{"question": "b"}\n', "line 2: the question has neither"),
        ("a.jsonl", '{"text": "a", "id": 1}\n{"text": "b", "id": 1}\n', "line 2: the id 1 is taken by a.jsonl, line 1"),
        ("a.csv", "text,time\na,someday\n", "line 2: 'someday' is not a date"),
        ("a.csv", "text,time\na,13/01/2026\nb,01/13/2026\n", "has the day first"),
        ("a.csv", 'id,text\n1,"open\n2,b\n', "line 2: a quote is not closed"),
        ("a.csv", "id,text\n1,a,b\n", "line 2: it has 3 cells"),
        ("a.csv", "foo,bar\n1,2\n", "Choose the column that holds the text, as with --column text=NAME"),
        ("a.csv", "question,answer\nA?,\nB?,b\n,c\nD?,\n", r"line 2: .* rubric\. 2 more rows are unfinished"),
        ("a.csv", "question,answer\n,a\n", r"line 2: it has an answer, but no question\.$"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as xlsx or CSV"),
        ("a.csv", "", "no episode and no case"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.xlsx", zipped({"x": "y"}), "cannot be read as an xlsx"),
        ("a.jsonl.gz", gzip.compress(b"x" * 999, mtime=0)[:20], "Cannot read"),
        ("a.pdf", "%PDF", "cannot be told"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_broken_file_gets_its_place_and_cause(name, data, words):
    with pytest.raises(DataError, match=words):
        contents_of(data, name)


def test_an_archive_that_unpacks_too_large_is_refused_unread(monkeypatch):
    monkeypatch.setattr(source, "MAX_TOTAL_BYTES", 10_000)
    with pytest.raises(DataError, match=r"Unpacked, a\.zip holds more"):
        contents_of(zipped({"big.txt": "x" * 20_000}), "a.zip")


def test_a_very_long_cell_and_a_corrected_column():
    contents = contents_of(
        delimited([["x" * 2_000_000, "short"]], ["Blurb", "text"]), "a.csv", columns={"text": "blurb"}
    )
    assert len(contents.episodes[0].text) == 2_000_000


def test_chat_logs_become_episodes():
    log = [
        {"role": "system", "content": "Be kind"},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": None},
    ]
    assert contents_of([{"user_id": 7, "messages": log}]).episodes[0].text == "user: Hi"


def test_documents_take_their_scope_from_folders_that_the_cases_name():
    members = {
        "docs/acme/2026-03-02-move.md": "# Move",
        "docs/zeta/note.txt": "Hello",
        "docs/cases.csv": "scope,question,answer,evidence\nacme,Q,A,2026-03-02-move.md\nzeta,Q,A,",
    }
    contents = contents_of(zipped(members), "docs.zip")
    assert [(e.scope, e.id, e.time) for e in contents.episodes] == [
        ("acme", "2026-03-02-move.md", datetime(2026, 3, 2)),
        ("zeta", "note.txt", None),
    ]
    assert contents.cases[0].evidence[0].end == 6


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.text(min_size=1).filter(lambda text: text.strip() and "\0" not in text), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_spreadsheet(texts, separator):
    table = [[f"e{number}", text] for number, text in enumerate(texts)]
    saved = contents_of(delimited(table, ["id", "text"], delimiter=separator), "a.csv")
    assert digest_of(saved) == digest_of(contents_of([{"id": key, "text": text} for key, text in table]))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(sorted(SPELLINGS)), st.integers(0, 6_000), st.binary(max_size=4), st.integers(0, 6))
def test_any_damage_is_read_or_refused_and_never_crashes(name, place, noise, lost):
    whole = SPELLINGS[name] if isinstance(SPELLINGS[name], bytes) else SPELLINGS[name].encode()
    place %= len(whole)
    try:
        contents = read_files(files_in([(name, whole[:place] + noise + whole[place + lost :])]), Options())
    except DataError:
        return
    assert contents.episodes or contents.cases


def test_the_sample_is_whole():
    sample = read_sample()
    assert len({case.scope for case in sample.cases}) == 6
    assert len(sample.cases) == 291
    assert sample.warnings == ()
    assert all(case.evidence for case in sample.cases)
    assert "Model-written" in sample.credit


def test_a_third_is_sealed_by_scope_or_by_case_unless_the_data_says():
    def sealed(records):
        cases = contents_of(records).cases
        return [case for case, closed in zip(cases, seal(cases), strict=True) if closed]

    assert len(sealed(rows(6))) == 20
    assert len({case.scope for case in sealed(rows(6))}) == 2
    assert len(sealed(rows(3))) == 10
    assert len({case.scope for case in sealed(rows(3))}) == 3
    assert [
        case.question
        for case in sealed([*rows(6), {"scope": "house0", "question": "Q", "answer": "A", "split": "Test"}])
    ] == ["Q"]


def test_scopes_that_differ_only_in_spelling_are_warned_of():
    assert "'ACME.' and 'acme'" in contents_of([{"scope": name, "text": "a"} for name in ("acme", "ACME.")]).warnings[0]
