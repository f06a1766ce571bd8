"""Logs that cannot be loaded until a person says more."""

import re

import pytest

from formats.records import Unclear
from intake import uploads
from tests.formats.logs.test_langfuse import FIRST, SECOND, generation
from tests.formats.logs.written import read
from tests.scripted.models import jsonl

NAMELESS = [generation(1, FIRST, user_id=None), generation(2, SECOND, user_id=None, session_id="s2")]


@pytest.mark.parametrize(
    "table",
    [
        "input,output,model\nWhen?,At nine.,m",
        "timestamp,input,output,expected\n2026-03-02,When?,At nine.,",
        "question,answer,latency_ms,model\nWhen?,At nine.,80,m",
        "input,output,time\nWhen?,At nine.,2026-03-02",
        "question,answer,model,timestamp\nWhen?,At nine.,m,2026-03-02",
        "prompt,completion,total_tokens\nWhen?,At nine.,9",
        "trace_id,span_id,body\nt,s,{}",
    ],
)
@pytest.mark.parametrize("beside", [{}, {"known.json": [generation(1, FIRST)]}])
def test_a_log_of_an_unknown_kind_is_refused(table, beside):
    with pytest.raises(Unclear, match=r"a\.csv looks like a log"):
        read({"a.csv": table} | beside)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("input,output\nWhen?,At ten.", {}),
        ("question,answer,response,latency,model\nWhen?,At ten.,At nine.,80,m", {}),
        ("input,output,expected,trace_id\nWhen?,At nine.,At ten.,t", {}),
        ("input,output,model\nWhen?,At ten.,m", {"answer": "output"}),
    ],
)
def test_a_table_of_right_answers_is_no_log(table, columns):
    assert [case.answer for case in read({"a.csv": table}, columns=columns).cases] == ["At ten."]


def test_a_table_of_texts_is_no_log_though_it_counts_tokens():
    assert read({"a.csv": "text,input_tokens,output_tokens\nWe open at ten.,4,5"}).episodes[0].text == "We open at ten."


def test_naming_another_column_does_not_make_a_reply_the_answer():
    with pytest.raises(Unclear, match="looks like a log"):
        read({"a.json": [generation(1, FIRST)]}, columns={"scope": "user_id"})


def test_a_log_with_no_user_asks_whether_it_is_one_persons():
    with pytest.raises(Unclear, match="--users one or many"):
        read({"a.json": NAMELESS}, users="")
    assert [each.scope for each in read({"a.json": NAMELESS}, users="one").episodes] == ["default", "default"]
    assert [each.scope for each in read({"a.json": NAMELESS}, users="many").episodes] == ["s1", "s2"]


def test_the_upload_asks_it_too(world):
    upload = uploads.receive(world.team, world.owner, [("a.jsonl", jsonl(NAMELESS).encode())])
    client, page = world.client(), f"/uploads/{upload.pk}/"
    assert 'name="users"' in client.get(page).text
    answered = client.post(page, {"name": "a", "users": "many"}).text
    assert "s2 · " in answered
    assert 'name="users"' in answered


@pytest.mark.parametrize(
    ("table", "choice", "loaded"),
    [
        ("input,output,model\nWhen?,At nine.,m", "answer:output", "0 episodes and 1 case"),
        ("input,output,model\nWhen?,At nine.,m", "text:input", "1 episode and 0 cases"),
        ("trace_id,span_id,body\nt,s,Hello", "text:body", "1 episode and 0 cases"),
    ],
)
def test_submitting_the_page_again_does_not_answer_its_question(world, table, choice, loaded):
    upload = uploads.receive(world.team, world.owner, [("a.csv", table.encode())])
    client, page = world.client(), f"/uploads/{upload.pk}/"
    asked = client.get(page).text
    assert f'<option value="{choice}">' in asked
    shown = {"name": "a", **dict(re.findall(r'name="(column:[^"]+)" value="([^"]*)"', asked))}
    assert "looks like a log" in client.post(page, shown | {"import": ""}).text
    assert loaded in client.post(page, shown | {"use:a.csv": choice}).text


def test_the_answers_of_one_table_do_not_vouch_for_another():
    tables = {"a.csv": "question,answer\nWhen?,At ten.", "b.csv": "input,output,model\nWhere?,Here.,m"}
    with pytest.raises(Unclear, match=r"b\.csv looks like a log"):
        read(tables, columns={"a.csv:answer": "answer"})
