from dataclasses import replace
from datetime import datetime

import pytest

from benchmarks.data.digest import digest_of
from formats.records import DataError
from tests.world import contents_of


def timed(*times, **options):
    return contents_of([{"text": "a", "time": time} for time in times], **options)


@pytest.mark.parametrize(
    ("written", "utc"),
    [
        ("2026-06-09 12:00 GMT+2", "10:00"),
        ("2026-06-09 12:00 UTC-5", "17:00"),
        ("2026-06-09 12:00 UTC+05:30", "06:30"),
        ("Tue Jun 09 2026 12:00:00 GMT+0100 (British Summer Time)", "11:00"),
        ("9 Jun 2026 12:00 -0600 (CST)", "18:00"),
        ("2026-06-09 12:00 AEST", "02:00"),
        ("2026-06-09 12:00 PM EST", "17:00"),
        ("2026-06-09 12:00 GMT", "12:00"),
        ("2026-06-09 12:00 Europe/Berlin", "10:00"),
        ("09/Jun/2026 12:00 PM (america/argentina/buenos_aires)", "15:00"),
        ("2026-06-09T12:00+01:00[Europe/Berlin]", "11:00"),
    ],
)
def test_a_zone_gives_the_instant(written, utc):
    assert timed(written).episodes[0].time == datetime.fromisoformat(f"2026-06-09 {utc}")


def test_ambiguous_and_unknown_zones_are_asked_about_together():
    times = ("2026-06-09 12:00 IST", "2026-06-09 12:00 XYZT")
    with pytest.raises(DataError, match=r"line 1: the zone IST.*XYZT.*--zone IST="):
        timed(*times)
    episodes = timed(*times, zones={"IST": "+05:30", "xyzt": "-3"}).episodes
    assert [f"{episode.time:%H:%M}" for episode in episodes] == ["06:30", "15:00"]


def test_an_iana_name_settles_a_zone_and_follows_summer_time():
    episodes = timed("2026-01-09 12:00 CST", "2026-06-09 12:00 CST", zones={"CST": "America/Chicago"}).episodes
    assert [episode.time.hour for episode in episodes] == [18, 17]


def test_an_unknown_iana_name_is_asked_about():
    with pytest.raises(DataError, match="the zone Europe/Leeds is unknown"):
        timed("2026-06-09 12:00 Europe/Leeds")
    with pytest.raises(DataError, match="neither an offset"):
        timed("2026-06-09 12:00 CST", zones={"CST": "Europe/Leeds"})
    assert timed("2026-06-09 12:00 Europe/Leeds", zones={"Europe/Leeds": "+1"}).episodes[0].time.hour == 11


def test_offsets_are_kept():
    contents = timed("2026-06-09T21:00-07:00", "2026-06-10T05:00+02:00")
    assert [(e.time.hour, e.utc_offset) for e in contents.episodes] == [(3, 120), (4, -420)]
    in_utc = replace(contents, episodes=tuple(replace(e, utc_offset=None) for e in contents.episodes))
    assert digest_of(contents) != digest_of(in_utc)


def test_a_case_keeps_its_offset():
    assert contents_of([{"question": "Q", "answer": "A", "time": "2026-06-09T21:00-07:00"}]).cases[0].utc_offset == -420


def test_an_offset_of_zero_changes_no_digest():
    assert digest_of(timed("2026-06-09T10:00+00:00")) == digest_of(timed("2026-06-09 10:00"))


@pytest.mark.parametrize("times", [("25-11-03", "25-11-08"), ("25/11/03", "25/11/08"), ("25-11-03",)])
def test_a_year_that_could_be_either_part_is_asked_about(times):
    with pytest.raises(DataError, match=r" 1: .*the year could be the first part or the last"):
        timed(*times)
    assert timed(*times, dates="year-first").episodes[0].time == datetime(2025, 11, 3)
    assert timed(*times, dates="day-first").episodes[0].time == datetime(2003, 11, 25)


def test_a_year_that_stays_while_the_days_pass_is_not_asked_about():
    assert timed("03-11-25", "28-11-25").episodes[0].time == datetime(2025, 11, 3)


def test_a_time_of_day_is_joined_to_its_date():
    episodes = contents_of("Date,Time,Text\n28/11/2025,4:15 PM,a\n29/11/2025,,b\n", "a.csv").episodes
    assert [episode.time for episode in episodes] == [datetime(2025, 11, 28, 16, 15), datetime(2025, 11, 29)]


def test_records_may_name_their_time_differently():
    records = [{"text": "second", "time": "2026-08-01"}, {"text": "first", "created_at": "2026-02-01"}]
    assert [(e.text, e.time.month) for e in contents_of(records).episodes] == [("first", 2), ("second", 8)]


@pytest.mark.parametrize("mark", "/.")
@pytest.mark.parametrize("other", ["25/03/24", "25/03/25", "25/01/26", "26/04/26"])
def test_with_slashes_or_dots_the_year_is_last(mark, other):
    episodes = timed("25/03/24".replace("/", mark), other.replace("/", mark)).episodes
    assert [e.time for e in episodes] == [datetime(2024, 3, 25), datetime.strptime(other, "%d/%m/%y")]


def test_years_far_apart_are_last_where_the_days_vary_too():
    assert [e.time.year for e in timed("20/05/11", "25/03/24").episodes] == [2011, 2024]
