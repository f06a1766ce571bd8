from datetime import datetime

import pytest

from formats.records import DataError
from tests.world import contents_of


@pytest.mark.parametrize(
    ("table", "options", "scopes"),
    [
        ("User,text\nines,Hi\ntomas,Hello", {}, ["ines", "tomas"]),
        ("username,text\nInes\xa0Sá,Hi\nInes Sá,Hello", {}, ["Ines Sá", "Ines Sá"]),
        ("customer,user,text\nacme,ines,Hi", {}, ["acme"]),
        ("user,text\nines,Hi", {"columns": {"scope": ""}}, ["default"]),
        ("user,text\nWhere is my parcel?,In Porto.", {}, ["default"]),
    ],
)
def test_a_column_of_users_gives_the_scopes(table, options, scopes):
    assert [episode.scope for episode in contents_of(table, "a.csv", **options).episodes] == scopes


@pytest.mark.parametrize(
    "time", ["202605041600", 202605041600.0, 2026050416, "20260504160000", "20260504160000000", "202605041800+02:00"]
)
def test_a_time_needs_no_separators(time):
    assert contents_of([{"text": "a", "time": time}]).episodes[0].time == datetime(2026, 5, 4, 16)


@pytest.mark.parametrize("time", ["202613041600", "040520261600", "250520261600", "2605041600", "93000"])
def test_other_digits_are_not_taken_for_unix_time(time):
    with pytest.raises(DataError, match="is not a date"):
        contents_of([{"text": "a", "time": time}])


def test_a_category_has_one_spelling():
    table = "question,answer,category\nA?,a,Fact\nB?,b,fact\nC?,c,fact.\nD?,d,C#\nE?,e,C++"
    assert [case.category for case in contents_of(table, "a.csv").cases] == ["fact", "fact", "fact", "C#", "C++"]
