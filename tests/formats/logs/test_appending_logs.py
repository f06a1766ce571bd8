"""Logs are exported in windows, which begin in the middle of a session and may overlap."""

import pytest

from benchmarks.data import datasets
from formats.base import Options
from formats.source import files_in
from intake import loading
from tests.formats.logs.written import assistant, texts, user
from tests.scripted.models import jsonl

DAYS = [f"user: q{day}\nassistant: a{day}" for day in (1, 2, 3, 4)]


def call(day, who="u7", **more):
    said = [turn for each in range(1, day + 1) for turn in (user(f"q{each}"), assistant(f"a{each}"))]
    return {"user_id": who, "time": f"2026-03-0{day}", "messages": said[:-1], "response": said[-1], **more}


def append(world, records):
    target = loading.Target(world.team, "support", append=True)
    given = loading.read(files_in([("log.jsonl", jsonl(records).encode())]), Options(), target)
    return texts(datasets.contents_of(loading.load(given, target).dataset))


@pytest.mark.parametrize("ids", [["", "", "", ""], "wxyz", "ssss"], ids=["no ids", "of calls", "of the session"])
@pytest.mark.parametrize("windows", [[(1, 2), (3, 4)], [(1, 2, 3), (2, 3, 4)], [(1,), (2,), (3,), (1, 2, 3, 4)]])
def test_windows_give_what_the_whole_log_gives_however_often_they_are_appended(world, ids, windows):
    for window in windows * 2:
        held = append(world, [call(day, id=ids[day - 1]) for day in window])
    assert held == DAYS


def test_a_trace_that_came_with_its_history_is_not_stored_again_without_it(world):
    append(world, [call(2, id="x")])
    assert append(world, [call(1, id="w"), call(2, id="x")]) == [DAYS[0], "\n".join(DAYS[:2])]


def test_another_users_history_does_not_count(world):
    append(world, [call(1)])
    assert append(world, [call(2, "u8")])[1] == "\n".join(DAYS[:2])


def test_turns_that_fell_between_two_windows_are_kept(world):
    append(world, [call(1)])
    assert append(world, [call(3)]) == [DAYS[0], "\n".join(DAYS[1:3])]


def test_a_question_that_is_asked_again_is_kept_again(world):
    append(world, [call(1)])
    assert append(world, [call(1, time="2026-04-01")]) == [DAYS[0], DAYS[0]]


def test_a_thumb_that_came_later_gives_its_episode_the_outcome(world):
    append(world, [call(1, id="w")])
    append(world, [call(1, id="w", feedback="down")])
    [episode] = datasets.contents_of(datasets.find_stored(world.team, "support")).episodes
    assert episode.outcome == "failure"
