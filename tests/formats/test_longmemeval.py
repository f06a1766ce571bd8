from collections import Counter, defaultdict
from datetime import datetime

import pytest

from benchmarks.scorers.longmemeval import headlines
from formats import read_files
from formats.base import Options
from formats.records import DataError
from formats.source import files_at
from tests.formats.logs.written import read
from tests.world import contents_of


def question(key="q1", kind="knowledge-update", asked="2023/06/01 (Thu) 09:00"):
    """Model-written."""
    moved = [
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": "Flat 12 now.", "has_answer": True},
    ]
    return {
        "question_id": key,
        "question_type": kind,
        "question": "Which flat is mine?",
        "answer": 12,
        "question_date": asked,
        "haystack_session_ids": ["answer_1", "filler"],
        "haystack_dates": ["2023/05/04 (Thu) 10:00", "2023/05/03 (Wed) 10:00"],
        "haystack_sessions": [moved, [{"role": "user", "content": "Flat 3."}]],
        "answer_session_ids": ["answer_1"],
    }


def test_the_memory_gets_dated_chats_and_no_sign_of_the_evidence():
    episodes = contents_of([question("q1_abs")]).episodes
    assert [(each.id, each.text) for each in episodes] == [
        ("C1", "user: Flat 3."),
        ("C2", "assistant: Hello.\nuser: Flat 12 now."),
    ]
    assert episodes[0].time == datetime(2023, 5, 3, 10)
    assert "abs" not in episodes[0].scope


def test_the_evidence_is_the_marked_turn():
    contents = contents_of([question()])
    [span] = contents.cases[0].evidence
    assert contents.episodes[1].text[span.start : span.end] == "user: Flat 12 now."


def test_a_chat_dated_after_the_question_is_not_hidden():
    assert contents_of([question(asked="2023/05/04 (Thu) 08:00")]).cases[0].time is None


@pytest.mark.parametrize(("subset", "key"), [("", "s"), ("oracle", "o")])
def test_one_size_is_read(subset, key):
    files = {"longmemeval_oracle.json": [question("o")], "longmemeval_s_cleaned.json": [question("s")]}
    assert [case.id for case in read(files, subset=subset).cases] == [key]


def test_an_unknown_type_is_refused():
    with pytest.raises(DataError, match="line 2: the question_type must be"):
        contents_of([question(), question("q2", "riddle")])


def test_the_mean_over_types_weighs_each_type_alike():
    scores = [("a", "one", 1.0), ("b", "one", 1.0), ("c_abs", "one", 1.0), ("d_abs", "two", 0.0)]
    assert headlines(scores) == {"overall": (4, 0.75), "mean over types": (4, 0.5), "abstention": (2, 0.5)}


def test_each_type_is_judged_by_its_rule_and_the_page_shows_the_papers_figures(world):
    kinds = {"a": "temporal-reasoning", "b": "knowledge-update", "c": "single-session-preference"}
    records = [question(key, kind) for key, kind in (kinds | {"d": "multi-session", "e_abs": "multi-session"}).items()]
    evaluation = world.evaluate(dataset=world.dataset(records))
    sent = [call.text for call in world.server.calls]
    for rule in ("differ from the reference by one", "newest value", "tastes", "history cannot answer"):
        assert sum(rule in request for request in sent) == 1
    assert any("Today is Thursday, 2023-06-01" in request and "<reference>" not in request for request in sent)
    assert "mean over types" in world.client().get(evaluation.get_absolute_url()).text


def test_the_real_sample(samples):
    contents = read_files(files_at((samples / "longmemeval").glob("*.gz")), Options())
    fates = defaultdict(set)
    for case in contents.cases:
        fates[case.id.removesuffix("_abs")].add(case.sealed)
    assert len(contents.episodes) == 94
    assert list(Counter(case.category for case in contents.cases).values()) == [10] * 6
    assert len(fates) == 55
    assert {len(each) for each in fates.values()} == {1}
    assert sum(case.time is None for case in contents.cases) == 4
