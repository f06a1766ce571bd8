"""A case with several accepted answers, from its file to its correction."""

import pytest

from benchmarks.data.digest import digest_of
from benchmarks.scorers import SCORERS
from formats.records import DataError
from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Reply
from mstar_runtime.door import Door
from tests.world import contents_of

EPISODE = {"text": "The fair is held in Mumbai."}
BOTH = ("Mumbai", "Bombay")


def read(**cells):
    return contents_of([EPISODE, {"question": "Where is the fair?", "split": "train", **cells}])


class Judge:
    identity, max_tokens = "judge", 100

    def send(self, request):
        agrees = request.messages[0].content.count("Bombay") == 2 or request.messages[0].content.count("Mumbai") == 2
        return Reply(f'{{"correct": {str(agrees).lower()}}}')


def scored(name, answer):
    return SCORERS[name].score(read(answers=BOTH).cases[0], answer, Door(Judge(), NoStore(), Throttle(1)))


@pytest.mark.parametrize(
    ("cells", "answers"),
    [
        ({"answers": ["Mumbai", "Bombay", "Mumbai", "", None]}, BOTH),
        ({"answer": ["Mumbai", "Bombay"]}, BOTH),
        ({"answers": {"text": ["Mumbai", "Bombay"], "answer_start": [20, 0]}}, BOTH),
        ({"answers": [{"text": "Mumbai", "answer_start": 20}, {"text": "Bombay"}]}, BOTH),
        ({"answers": '["Mumbai", "Bombay"]'}, BOTH),
        ({"Accepted answers": "['Mumbai', 'Bombay']"}, BOTH),
        ({"answers": [0, 2.0]}, ("0", "2")),
        ({"answers": "Mumbai, Bombay"}, ("Mumbai, Bombay",)),
        ({"answer": "[1, 2]"}, ("[1, 2]",)),
        ({"answers": {"city": "Mumbai"}}, ('{"city": "Mumbai"}',)),
    ],
)
def test_each_shape_of_list_is_read(cells, answers):
    assert read(**cells).cases[0].answers == answers


def test_an_empty_list_is_no_answer():
    with pytest.raises(DataError, match="neither an answer nor a rubric"):
        read(answers={"text": [], "answer_start": []})


def test_a_list_under_a_singular_header_says_how_it_was_read():
    assert "any one item counts" in read(answer=BOTH).warnings[0]


@pytest.mark.parametrize("answer", ["Mumbai", ["Mumbai"]])
def test_a_single_answer_has_the_digest_that_stored_datasets_have(answer):
    assert digest_of(read(answer=answer))[:16] == "1d813ef0101a8547"


def test_another_accepted_answer_makes_another_digest():
    assert digest_of(read(answers=BOTH)) != digest_of(read(answers=BOTH[:1]))


@pytest.mark.parametrize("name", ["token-f1", "exact-match", "contains", "judge", "rubric"])
@pytest.mark.parametrize(("answer", "value"), [("Mumbai", 1), ("Bombay", 1), ("Pune", 0)])
def test_the_best_match_counts(name, answer, value):
    assert scored(name, answer).value == value


def test_the_judge_sees_them_all_in_one_call():
    assert len(scored("judge", "Pune").calls) == 1
    assert SCORERS["judge"].judge_calls(read(answers=BOTH).cases[0]) == 1


@pytest.fixture
def case(world):
    sealed = {"question": "What is in Mumbai?", "answer": "a fair", "split": "test"}
    return world.dataset([EPISODE, {"question": "Where?", "answers": BOTH, "split": "train"}, sealed]).open_cases.get()


def test_the_list_of_cases_shows_them_all(world, case):
    assert "Mumbai (or: Bombay)" in world.client().get(f"/datasets/{case.dataset_id}/?tab=cases").text


def test_the_form_shows_the_others(world, case):
    assert "Bombay</textarea>" in world.client().get(f"/datasets/{case.dataset_id}/cases/{case.pk}/").text


@pytest.mark.parametrize(("others", "answers"), [("", ("Pune",)), ("Poona\r\n\r\nPune", ("Pune", "Poona"))])
def test_a_correction_accepts_only_what_its_form_held(world, case, others, answers):
    form = {"question": "Where?", "answer": "Pune", "also_accepted": others}
    world.client().post(f"/datasets/{case.dataset_id}/cases/{case.pk}/", form)
    assert case.dataset.versions.last().open_cases.get().record.answers == answers
