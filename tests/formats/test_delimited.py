import pytest

from formats.records import DataError
from tests.world import contents_of


def texts(data, name="a.tsv", **options):
    return [episode.text for episode in contents_of(data, name, **options).episodes]


@pytest.mark.parametrize("mark", ";|\t")
def test_one_column_may_hold_what_separates_others(mark):
    assert texts(f"text\nRain{mark} then sun\nFog{mark} then rain\n", "a.csv")[0] == f"Rain{mark} then sun"


def test_quotes_that_enclose_no_cell_of_a_tsv_are_text():
    assert texts('id\ttext\n1\t"Stop" he called\n2\tNobody did\n') == ['"Stop" he called', "Nobody did"]


def test_a_quote_that_would_join_rows_is_asked_about():
    data = 'id\ttext\n1\t"Wide board\n2\tShort nail\n3\tA gap of 2"\n'
    with pytest.raises(DataError, match=r"line 2: a quote joins lines.*--quotes"):
        texts(data)
    assert texts(data, quotes="text") == ['"Wide board', "Short nail", 'A gap of 2"']
    assert len(texts(data, quotes="enclose")) == 1


def test_a_quoted_cell_of_a_tsv_may_have_lines():
    assert texts('id\ttext\n1\t"One\nTwo"\n') == ["One\nTwo"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("It costs £5", "cp1252"),
        ("La niña llegó mañana", "cp1252"),
        ("Søren bor på Ærø", "cp1252"),
        ("Příliš těžký balík přijel včera do Plzně", "cp1250"),
        ("Magazyn przeniósł się do Łodzi", "cp1250"),
        ("Depo yarın İstanbul'a taşınıyor", "cp1254"),  # noqa: RUF001
        ("Sandėlis persikėlė į Šiaulius", "cp1257"),
        ("The token is +AOkA6QDp- or ~{ab~}", "ascii"),
        ("Склад переехал в Казань", "cp1251"),
        ("倉庫を大阪に移しました。", "cp932"),
    ],
)
def test_a_legacy_encoding_is_read_and_named(text, encoding):
    contents = contents_of(f"text\n{text}\n".encode(encoding), "a.csv")
    assert contents.episodes[0].text == text
    assert text.encode(*contents.encodings) == text.encode(encoding)


@pytest.mark.parametrize("text", ["\x1b[1mbold\x1b[0m", "a" * 300_000 + "é"], ids=["controls", "a late accent"])
def test_utf_8_is_read_without_remark(text):
    contents = contents_of(f"text\n{text}\n", "a.csv")
    assert (contents.episodes[0].text, contents.warnings) == (text, ())
