"""Logs are exported in windows, which begin in the middle of a session and may overlap."""

import json
import random
from dataclasses import replace

import pytest

from benchmarks.data import datasets, forgotten
from benchmarks.models import Case, Episode
from formats import read_files
from formats.base import Options
from formats.logs.history import SessionHistory
from formats.logs.model import Call
from formats.source import files_in
from intake import forgetting, loading
from intake.merging import merged
from intake.overlaps import reconciled
from mstar_runtime.conversation import Turn
from tests.formats.logs.written import assistant, texts, user
from tests.scripted.models import jsonl

DAYS = [f"user: q{day}\nassistant: a{day}" for day in (1, 2, 3, 4)]


def call(day, who="u7", **more):
    said = [turn for each in range(1, day + 1) for turn in (user(f"q{each}"), assistant(f"a{each}"))]
    return {"user_id": who, "time": f"2026-03-0{day}", "messages": said[:-1], "response": said[-1], **more}


def append(world, records, replacing=False):
    target = loading.Target(world.team, "support", append=not replacing)
    given = loading.read(files_in([("log.jsonl", jsonl(records).encode())]), Options(), target)
    return texts(datasets.contents_of(loading.load(given, target).dataset))


@pytest.mark.parametrize("ids", [["", "", "", ""], "wxyz", "ssss"], ids=["no ids", "of calls", "of the session"])
@pytest.mark.parametrize("windows", [[(1, 2), (3, 4)], [(1, 2, 3), (2, 3, 4)], [(1,), (2,), (3,), (1, 2, 3, 4)]])
def test_windows_give_what_the_whole_log_gives_however_often_they_are_appended(world, ids, windows):
    for window in windows * 2:
        held = append(world, [call(day, id=ids[day - 1]) for day in window])
    assert held == DAYS


@pytest.mark.parametrize("trails", [True, False], ids=["stored today", "stored by a release"])
@pytest.mark.parametrize("older", [(1,), (1, 2)])
def test_an_older_export_takes_its_turns_out_of_the_history_that_came_first(world, trails, older):
    secret = json.loads(json.dumps([call(day) for day in (1, 2, 3)]).replace("q1", "Charge 4111 1111 1111 1111"))
    append(world, [secret[1]])
    if not trails:
        Episode.objects.update(trail="")
    append(world, [secret[2]])
    held = append(world, [secret[day - 1] for day in older])
    assert held == ["user: Charge [card ending 1111]\nassistant: a1", *DAYS[1:3]]


@pytest.mark.parametrize(("later", "older", "moved"), [("x", "w", "w"), ("", "", "#2")])
def test_evidence_follows_its_words(world, later, older, moved):
    append(world, [call(2, id=later)])
    cited = [{"id": later or "#1", "quote": quote} for quote in ("q1", "a2")]
    append(world, [{"scope": "u7", "question": "What?", "answer": "a2", "evidence": cited}])
    append(world, [call(1, id=older)])
    evidence = datasets.find_stored(world.team, "support").cases.get().evidence
    assert evidence == [[moved, 6, 8], [later or "#1", 20, 22]]


def test_a_forgotten_call_does_not_come_back_with_its_history(world):
    append(world, [call(1), call(2)])
    forgetting.forget(world.team, world.owner, "u7", "#2", confirmed=True)
    assert append(world, [call(2)]) == DAYS[:1]


def test_a_later_call_does_not_bring_a_forgotten_turn_back_as_its_history(world):
    append(world, [call(1), call(2), call(3)])
    forgetting.forget(world.team, world.owner, "u7", "#2", confirmed=True)
    assert append(world, [call(4, time="2099-01-01")]) == [DAYS[0], *DAYS[2:]]


def test_a_call_is_also_forgotten_in_the_version_that_had_it_with_its_history(world):
    append(world, [call(2)])
    append(world, [call(1)])
    forgetting.forget(world.team, world.owner, "u7", "#1", confirmed=True)
    assert [each.text for each in Episode.objects.all()] == DAYS[:1]


@pytest.mark.parametrize("replacing", [True, False])
def test_a_call_that_begins_with_a_forgotten_one_keeps_only_its_other_turns(world, replacing):
    calls = json.loads(json.dumps([call(1), call(3)]).replace("q1", "Charge 4111 1111 1111 1111"))
    append(world, calls[:1])
    forgetting.forget(world.team, world.owner, "u7", "#1", confirmed=True)
    assert append(world, calls[1:], replacing) == ["\n".join(DAYS[1:3])]


def test_a_call_that_was_forgotten_with_its_history_does_not_come_back_without_it(world):
    append(world, [call(2)])
    forgetting.forget(world.team, world.owner, "u7", "#1", confirmed=True)
    assert append(world, [call(1), call(2), call(3)]) == [DAYS[2]]


@pytest.mark.parametrize("trails", [True, False], ids=["stored today", "stored by a release"])
def test_an_older_call_is_forgotten_where_it_was_another_calls_history(world, trails):
    append(world, [call(2, id="x")])
    cases = [{"question": f"{quote}?", "evidence": [{"id": "x", "quote": quote}]} for quote in ("q1", "a2")]
    append(world, [{"scope": "u7", "answer": "Yes"} | case for case in cases])
    if not trails:
        Episode.objects.update(trail="")
    append(world, [call(1, id="w")])
    forgetting.forget(world.team, world.owner, "u7", "w", confirmed=True)
    assert {each.text for each in Episode.objects.all()} == {DAYS[1]}
    assert [(case.question, case.evidence) for case in Case.objects.all()] == [("a2?", [["x", 20, 22]])] * 2


def test_a_scope_is_forgotten_in_any_unicode_form(world):
    forgotten.remember(world.team, {forgotten.scope_mark("zoe\u0308"): forgotten.now()}, "")
    assert append(world, [call(1, "zoe\u0308"), call(1, "ren\u00e9")]) == DAYS[:1]
    forgetting.forget(world.team, world.owner, "rene\u0301", confirmed=True)
    assert not Episode.objects.exists()


def test_a_record_that_a_release_worded_otherwise_is_not_doubled(world):
    record = call(1, id="w", time="2026-03-01T10:00+09:00")
    append(world, [record])
    Episode.objects.update(trail="", utc_offset=None, text='user: q1\nassistant: {"text": "a1"}')
    assert len(append(world, [record])) == 1


def test_two_calls_of_one_session_and_day_stay_two_though_their_replies_are_alike(world):
    about = {"user_id": "u7", "id": "s", "time": "2026-03-01", "response": assistant("Done")}
    append(world, [about | {"messages": [user("Cancel A")]}])
    Episode.objects.update(trail="")
    assert len(append(world, [about | {"messages": [user("Cancel B")]}])) == 2


def test_a_yes_that_is_said_twice_in_one_trace_is_kept_twice():
    said = (Turn("user", "yes"), Turn("assistant", "Sure?"), Turn("user", "yes"), Turn("assistant", "Done"))
    assert SessionHistory().new_in([Call(said[:1], said[1:2]), Call(said[:3], said[3:])]).to_the_log == said


def random_log(chance, ids):
    """Interleave chats that open alike, use tools and repeat themselves."""
    chats, records = {}, []
    for minute in range(24):
        who, session = chance.choice("ab"), chance.choice("xy")
        said = chats.setdefault((who, session), [])
        if not said or said[-1].get("content"):
            said.append(user(chance.choice(["Hi", f"q{minute}", f"Look:\nuser: q{minute}"]) if said else "Hi"))
        else:
            said.append({"role": "tool", "tool_call_id": "c", "content": f"found {minute}"})
        calls = [{"id": "c", "function": {"name": "find", "arguments": f'{{"n": {minute}}}'}}]
        reply = chance.choice([assistant(f"a{minute}"), {"role": "assistant", "tool_calls": calls}])
        reply = reply if len(said) > 1 else assistant("Hello")
        about = {"user_id": who, "session_id": session, "time": f"2026-03-02T10:{minute:02}+09:00"}
        records.append(about | {"id": f"r{minute}" if ids else "", "messages": list(said), "response": reply})
        said.append(reply)
    return records


def read(*exports):
    return read_files(files_in([(f"{n}.json", json.dumps(each).encode()) for n, each in enumerate(exports)]), Options())


def in_turn(exports):
    held = read(exports[0])
    for export in exports[1:]:
        held = merged(*reconciled(held, read(export))).contents
    return held


def episodes(contents, ids=True):
    """A number that stands in for an id tells only the order of arrival."""
    return [each if ids else replace(each, id="") for each in sorted(contents.episodes, key=lambda each: each.scope)]


@pytest.mark.parametrize("ids", [True, False], ids=["ids", "no ids"])
def test_overlapping_exports_in_any_order_give_the_episodes_of_the_whole(ids):
    for seed in range(25):
        chance = random.Random(seed)
        log = random_log(chance, ids)
        cuts = [0, *sorted(chance.sample(range(1, len(log)), 4)), len(log)]
        exports = [log[cuts[n] : cuts[n + 1] + chance.randrange(5)] for n in range(5)]
        chance.shuffle(exports)
        whole = episodes(read(log), ids)
        assert episodes(in_turn(exports), ids) == whole, seed
        assert episodes(read(*exports), ids) == whole, seed


@pytest.mark.parametrize("parts", [[(0, 1), (1, 2)], [(1, 2), (0, 1)], [(2,), (0,), (1,)]])
def test_a_slack_thread_that_spans_exports_is_one_episode(parts):
    about = {"type": "message", "user": "U1", "thread_ts": "1772355600.000100"}
    thread = [about | {"ts": f"177235560{n}.000100", "text": text} for n, text in enumerate(["Yes", "A:\nb: c", "Yes"])]
    assert episodes(in_turn([[thread[n] for n in part] for part in parts])) == episodes(read(thread))


def test_a_time_keeps_its_offset_whatever_else_is_loaded():
    assert read([call(1, time="2026-03-02T10:00+09:00")]).episodes[0].local_time.hour == 10


def test_users_are_told_apart_as_in_tables():
    about = {"type": "message", "user": "U1", "text": "Hi"}
    names = ["zo\u00eb", "zoe\u0308", "Zo\u00eb"]
    contents = read([about | {"ts": f"177235560{n}.1", "channel_name": name} for n, name in enumerate(names)])
    assert {each.scope for each in contents.episodes} == {"zo\u00eb", "Zo\u00eb"}
    assert any("spelt almost alike" in warning for warning in contents.warnings)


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
