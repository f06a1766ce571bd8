import json

import pytest

from benchmarks.data.digest import digest_of
from tests.formats.logs.written import assistant, read, texts, user
from tests.scripted.models import jsonl
from tests.world import contents_of

A, B, C, D, E = user("a"), assistant("b"), user("c"), assistant("d"), user("e")


def completion(text, key="r1"):
    return {"id": key, "object": "chat.completion", "created": 1_770_000_000, "choices": [{"message": assistant(text)}]}


def logged(*calls):
    return texts(contents_of([{"user": "u7", "messages": messages} for messages in calls]))


@pytest.mark.parametrize(
    "pair",
    [
        {"request": {"model": "m", "user": "u7", "messages": [A]}, "response": completion("b")},
        {"user_id": "u7", "request": json.dumps({"messages": [A]}), "response": json.dumps(completion("b"))},
        {"user_id": "u7", "messages": [A], "response": "b"},
        {"user_id": "u7", "input": [A], "output": [B]},
        {"request": {"model": "m", "input": "a", "safety_identifier": "u7"}, "response": {"output": [B]}},
        {
            "request": {"messages": [A], "metadata": {"user_id": "u7"}},
            "response": {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "b"}]},
        },
    ],
)
def test_a_request_with_its_response_is_an_episode_of_its_user(pair):
    assert [(each.scope, each.text) for each in contents_of([pair]).episodes] == [("u7", "user: a\nassistant: b")]


def test_a_batchs_files_are_joined_by_custom_id():
    sent = [{"custom_id": key, "body": {"messages": [user(key)]}} for key in "ac"]
    came = [{"custom_id": key, "response": {"body": completion(text, key)}} for key, text in ("cd", "ab")]
    contents = read({"batch_output.jsonl": jsonl(came), "batch_input.jsonl": jsonl(sent)})
    assert texts(contents) == ["user: a\nassistant: b", "user: c\nassistant: d"]


def test_requests_alone_keep_each_turn_once():
    assert logged([A], [A, B, C]) == ["user: a", "assistant: b\nuser: c"]


def test_a_window_that_slides_keeps_each_turn_once():
    assert logged([A, B], [A, B, C, D], [C, D, E])[2] == "user: e"


def test_a_question_that_is_asked_again_is_kept_again():
    assert logged([A], [A]) == ["user: a", "user: a"]


def test_two_chats_that_open_alike_are_both_whole():
    assert logged([A, B, C, D], [A, B, E])[1] == "user: a\nassistant: b\nuser: e"


def test_one_users_history_is_not_anothers():
    contents = contents_of([{"user": "u1", "messages": [A, B]}, {"user": "u2", "messages": [A, B, C]}])
    assert texts(contents)[1] == "user: a\nassistant: b\nuser: c"


def test_a_table_whose_rows_continue_each_other_is_a_log():
    contents = contents_of([{"user_id": "u7", "messages": each} for each in ([A, B], [A, B, C, D])])
    assert texts(contents)[1] == "user: c\nassistant: d"


def test_a_correction_beside_the_messages_is_a_case():
    [case] = contents_of([{"user_id": "u7", "messages": [A, B], "correction": "z"}]).cases
    assert (case.question, case.answer) == ("a", "z")


@pytest.mark.parametrize(
    "rows",
    [
        [{"model": "m", "messages": [A, B]}],
        [{"id": 1, "user_id": "u7", "time": "25/03/2026", "messages": [A, B]}],
        [{"id": key, "messages": [A, B]} for key in "xy"],
        [*({"user": "u7", "messages": [A, B]} for _ in range(600)), {"question": "q", "answer": "a"}],
        [{"id": 1, "timestamp": "2026-03-01", "session_id": "s", "input": "q", "expected_output": "a"}],
        [{"text": "a", "user": "u7", "ts": "2026-03-01"}],
    ],
)
def test_what_was_read_rightly_as_a_table_keeps_its_digest(rows):
    assert digest_of(contents_of(rows)) == digest_of(contents_of(rows, format="native"))


def test_a_log_whose_columns_are_named_is_read_as_a_table():
    assert contents_of([{"user": "u7", "messages": [A]}], columns={"scope": "user"}).format == "native"


@pytest.mark.parametrize(("time", "warns"), [(None, True), ("2026-03-01", False)])
def test_a_correction_with_no_time_is_said_to_see_later_turns(time, warns):
    contents = contents_of([{"user_id": "u7", "time": time, "messages": [A, B], "correction": "z"}])
    assert any("gives the answer away" in warning for warning in contents.warnings) is warns
