import csv
import io
import json
from datetime import datetime

import pytest

from benchmarks.data.digest import digest_of
from benchmarks.models import Drafting
from formats.base import Options
from formats.records import DataError
from intake import uploads
from tests.formats.logs.written import assistant, notes, read, texts, user
from tests.scripted.models import jsonl

FIRST = [user("I moved to Leeds."), assistant("Noted.")]
SECOND = [*FIRST, user("Where do I live?"), assistant("York.")]


def generation(number, messages, **more):
    return {
        "id": f"o{number}",
        "trace_id": f"t{number}",
        "type": "GENERATION",
        "start_time": f"2026-03-0{number} 09:00:00.000000",
        "user_id": "u7",
        "session_id": "s1",
        "input": json.dumps([{"role": "system", "content": f"Day {number}"}, *messages[:-1]]),
        "output": json.dumps(messages[-1]),
        **more,
    }


def score(name, value, kind="NUMERIC", **more):
    row = {"id": "x", "trace_id": "t2", "name": name, "data_type": kind, "source": "API"}
    return row | ({"value": 0, "string_value": value} if isinstance(value, str) else {"value": value}) | more


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def scored(*scores):
    return read({"observations.json": [generation(2, SECOND), generation(1, FIRST)], "scores.json": list(scores)})


@pytest.mark.parametrize(("suffix", "write"), [("json", json.dumps), ("jsonl", jsonl), ("csv", as_csv)])
def test_bulk_rows_read_alike_in_each_kind_of_file(suffix, write):
    correction = score("output", "Leeds", "CORRECTION")
    rows = [generation(1, FIRST), generation(2, SECOND)]
    contents = read({f"observations_v2/a.{suffix}": write(rows), f"scores/a.{suffix}": write([correction])})
    assert digest_of(contents) == digest_of(scored(correction))


def test_history_that_a_later_trace_repeats_is_stored_once():
    assert texts(scored()) == ["user: I moved to Leeds.\nassistant: Noted.", "user: Where do I live?\nassistant: York."]


def test_older_rows_are_joined_to_their_trace():
    trace = {"id": "t1", "timestamp": "2026-03-01 09:00:00", "project_id": "p", "user_id": "u9", "input": None}
    contents = read({"observations/a.json": [generation(1, FIRST, user_id=None)], "traces/a.json": [trace]})
    assert [episode.scope for episode in contents.episodes] == ["u9"]


def test_a_correction_is_a_case_at_the_time_of_its_trace():
    [case] = scored(score("output", "Leeds", "CORRECTION")).cases
    assert case.scope == "u7"
    assert [message.content for message in case.messages] == ["I moved to Leeds.", "Noted.", "Where do I live?"]
    assert case.answer == "Leeds"
    assert case.time == datetime(2026, 3, 2, 9)
    assert case.extra == {"reported": "York."}


def test_a_download_is_asked_what_the_user_asked_and_not_the_prompt():
    wrapped = generation(1, [user("Context: none.\nQuestion: Where do I live?"), assistant("York.")])
    fixes = [{"name": "output", "value": 0, "longStringValue": json.dumps(assistant("Leeds"))}]
    trace = {"id": "t1", "input": json.dumps(json.dumps({"question": "Where do I live?"})), "corrections": fixes}
    [case] = read({"trace.json": {"trace": trace, "observations": [wrapped]}}).cases
    assert case.question == "Where do I live?"
    assert case.answer == "Leeds"


@pytest.mark.parametrize(
    "thumb",
    [
        score("user-feedback", 0),
        score("userFeedback", -1),
        score("helpful", "False", "BOOLEAN"),
        score("thumbs_down", 1),
        score("verdict", "thumbs-down", "CATEGORICAL"),
    ],
)
def test_a_thumbs_down_asks_for_the_right_answer(thumb):
    contents = scored(thumb)
    assert [case.question for case in contents.unanswered] == ["Where do I live?"]
    assert contents.cases == ()
    assert [episode.outcome for episode in contents.episodes] == [None, "failure"]


@pytest.mark.parametrize(
    "scores",
    [
        [score("toxicity", 0)],
        [score("helpful", 0, source="EVAL")],
        [score("feedback", 1), score("feedback", 5, trace_id="t1")],
    ],
)
def test_other_scores_are_left_out_with_a_note(scores):
    contents = scored(*scores)
    assert [episode.outcome for episode in contents.episodes] == [None, None]
    assert "no thumb" in notes(contents)


def test_a_thumbs_downs_comment_is_kept_with_or_without_a_correction():
    thumb = score("feedback", 0, comment="no, Leeds")
    assert scored(thumb).unanswered[0].comment == "no, Leeds"
    assert scored(thumb, score("output", "Leeds", "CORRECTION")).cases[0].comment == "no, Leeds"


def test_a_page_of_traces_is_no_list_of_gold_answers():
    trace = {"id": "t", "timestamp": "2026-03-01T09:00:00Z", "sessionId": None, "input": "Hi", "output": "Hello"}
    contents = read({"page.json": {"data": [trace | {"observations": ["o1"]}], "meta": {"page": 1}}})
    assert texts(contents) == ["user: Hi\nassistant: Hello"]
    assert contents.cases == ()


def test_a_tool_whose_result_no_model_was_sent_is_kept():
    tool = generation(1, FIRST, id="o9", type="TOOL", name="save", input='{"city": "Leeds"}', output="saved")
    assert texts(read({"a.json": [generation(1, FIRST), tool]}))[0].endswith('{"city": "Leeds"}]\nsave (tool): saved')


def test_rows_without_their_content_are_refused():
    with pytest.raises(DataError, match="hold no message"):
        read({"a.json": [generation(1, FIRST, input=None, output=None)]})


def test_a_date_that_a_spreadsheet_made_unclear_is_refused():
    with pytest.raises(DataError, match=r"a\.csv, line 2: 03/04/2026 09:00 could have the day or the month first"):
        read({"a.csv": as_csv([generation(1, FIRST, start_time="03/04/2026 09:00")])})


def test_a_table_of_questions_may_come_with_the_logs():
    contents = read({"a.json": [generation(1, FIRST)], "b.csv": "scope,question,answer,evidence\nu7,Where?,Leeds,t1"})
    assert [span.episode for span in contents.cases[0].evidence] == ["t1"]


def test_a_download_is_recognised_by_a_start_that_ends_inside_its_input():
    trace = {"id": "t", "projectId": "p", "timestamp": "2026-03-01T09:00:00Z", "input": "\ud83d " + "long " * 50_000}
    assert read({"trace.json": {"trace": trace, "observations": []}}).format == "langfuse"


def test_an_upload_is_recognised_and_its_thumbs_down_waits_as_a_draft(world):
    rows = {"observations.csv": [generation(1, FIRST), generation(2, SECOND)], "scores.csv": [score("feedback", 0)]}
    upload = uploads.receive(world.team, world.owner, [(name, as_csv(each).encode()) for name, each in rows.items()])
    assert "Read as langfuse (ascii): 2 episodes" in world.client().get(f"/uploads/{upload.pk}/").text
    uploads.submit(upload, "support", Options())
    world.drain()
    [draft] = Drafting.objects.get().waiting.values()
    assert "Where do I live?" in json.dumps(draft)
