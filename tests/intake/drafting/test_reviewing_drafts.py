from dataclasses import replace
from datetime import datetime

import pytest

from benchmarks.models import Dataset, Drafting
from formats.records import CaseRecord
from intake import drafting
from mstar_runtime.chat import Message, ToolCall
from teams.errors import Refused
from tests.intake.drafting.test_drafting_kinds import LOGS, drafted
from tests.intake.test_appending import load

pytestmark = pytest.mark.database

MORE = {"scope": "house0", "id": "late", "time": "2026-06-01", "text": "The piano is in the hall."}
REPORTED = CaseRecord(
    "house0",
    "r1",
    (
        Message("user", "I lost something."),
        Message("assistant", "", (ToolCall("c1", "search", "{}"),)),
        Message("tool", "nothing", tool_call_id="c1"),
        Message("user", "Where is my kettle?"),
    ),
    time=datetime(2026, 2, 1, 9, 30),
    extra={"reported": "In the <b>moat</b>", "reported_comment": "No, <i>attic</i>", "recall": "7"},
    origin="a thumbs-down",
    utc_offset=60,
)


@pytest.fixture
def asking(world):
    drafting.ask_for_answers(world.dataset(LOGS), [REPORTED])
    return Drafting.objects.get()


def newest():
    return Dataset.objects.latest("version")


def test_an_edited_draft_stays_model_written(world):
    address, client = f"/draftings/{drafted(world, count=1).pk}/", world.client()
    client.post(f"{address}?edit=1", {"question": "Where is it kept?", "answer": "Hull"})
    client.post(address, {"draft": [1]})
    case = newest().cases.get()
    assert case.answer == "Hull"
    assert case.origin == f"model-written by {world.agent}, edited by {world.owner}, accepted by {world.owner}"


def test_an_edit_cannot_empty_the_answer(world):
    page = world.client().post(f"/draftings/{drafted(world, count=1).pk}/?edit=1", {"question": "Where?", "answer": ""})
    assert "needs a question and an answer" in page.text


def test_the_page_says_how_many_were_dropped_and_why(world):
    row = drafted(world, [{"text": "Hi"}], 1, ["fact"])
    assert "Dropped 1: the model found nothing to ask (1)." in world.client().get(f"/draftings/{row.pk}/").text


def test_drafts_outlast_a_new_version(world):
    row = drafted(world, count=5)
    world.dataset([*LOGS, MORE])
    dataset = drafting.accept(row, list(row.waiting), world.owner)
    assert dataset.case_count == 5
    assert dataset.episode_count == len(LOGS) + 1


def test_both_kinds_of_draft_outlast_an_append(world):
    row = drafted(world, count=5)
    drafting.ask_for_answers(row.dataset, [REPORTED])
    load(world, [MORE])
    assert drafting.accept(row, list(row.waiting), world.owner).case_count == 5
    world.client().post(f"/draftings/{Drafting.objects.get().pk}/", {"answer-1": "attic"})
    assert newest().case_count == 6
    assert newest().episode_count == len(LOGS) + 1


def test_a_reported_question_shows_the_wrong_answer_and_the_comment_as_text(world, asking):
    page = world.client().get(f"/draftings/{asking.pk}/").text
    assert "In the &lt;b&gt;moat" in page
    assert "No, &lt;i&gt;attic" in page


def test_it_cannot_be_accepted_with_no_answer(world, asking):
    with pytest.raises(Refused, match="needs the right answer"):
        drafting.accept(asking, [1], world.owner)


def test_once_answered_it_keeps_all_that_it_came_with(world, asking):
    world.dataset([*LOGS, MORE])
    world.client().post(f"/draftings/{asking.pk}/", {"answer-1": " attic "})
    assert replace(newest().cases.get().record, id="r1", sealed=None) == replace(REPORTED, answer="attic")


def test_those_left_empty_go_on_waiting(world, asking):
    drafting.ask_for_answers(newest(), [replace(REPORTED, scope="house1")])
    world.client().post(f"/draftings/{asking.pk}/", {"answer-1": "", "answer-2": "shed"})
    assert list(Drafting.objects.get().waiting) == [1]


def test_the_same_question_at_another_time_is_another_case(world, asking):
    drafting.ask_for_answers(newest(), [replace(REPORTED, time=datetime(2026, 5, 1))])
    world.client().post(f"/draftings/{asking.pk}/", {"answer-1": "attic", "answer-2": "shed"})
    assert newest().case_count == 2


@pytest.mark.parametrize(
    ("query", "form"),
    [
        ("", {}),
        ("", {"answer-1": "attic"}),
        ("", {"discard": ""}),
        ("?edit=1", {"reject": ""}),
        ("?edit=1", {"question": "Where is the kettle?"}),
    ],
)
def test_it_is_never_asked_twice(world, asking, query, form):
    world.client().post(f"/draftings/{asking.pk}/{query}", form)
    assert drafting.ask_for_answers(newest(), [REPORTED]) == 0


def test_a_page_has_fewer_answers_than_a_form_may_send(world, asking):
    drafting.ask_for_answers(newest(), [replace(REPORTED, scope=f"s{number}") for number in range(250)])
    page = world.client().get(f"/draftings/{asking.pk}/").text
    assert page.count("<textarea") == 200
    assert "first 200 of 251" in page


def edit_from_an_old_page(world, asking, **typed):
    """A teammate has given the answer Hull since."""
    drafting.edit(asking, 1, world.owner, answer="Hull")
    shown = {"question": "Where is my kettle?", "answer": ""}
    sent = shown | typed | {f"initial-{name}": text for name, text in shown.items()}
    page = world.client().post(f"/draftings/{asking.pk}/?edit=1", sent)
    return page, drafting.waiting(Drafting.objects.get())[1].case


def test_edits_of_different_parts_are_both_kept(world, asking):
    _, case = edit_from_an_old_page(world, asking, question="Where is the kettle?")
    assert case.question == "Where is the kettle?"
    assert case.answer == "Hull"


def test_an_edit_does_not_undo_a_teammates(world, asking):
    page, case = edit_from_an_old_page(world, asking, answer="York")
    assert "is now Hull" in page.text
    assert case.answer == "Hull"


def test_a_second_answer_is_said_to_be_lost(world, asking):
    for answer in ("Monday", "Friday"):
        page = world.client().post(f"/draftings/{asking.pk}/", {"answer-1": answer}, follow=True)
    assert "“Friday” was not kept" in page.text


def test_a_reported_question_links_to_its_scopes_episodes(world, asking):
    page = world.client().get(f"/draftings/{asking.pk}/").text
    assert f"{newest().get_absolute_url()}?tab=episodes&amp;scope=house0" in page


def test_drafts_that_are_gone_are_said_to_be_accepted_or_discarded(world):
    address, client = f"/draftings/{drafted(world, count=1).pk}/", world.client()
    client.post(address, {"draft": [1]})
    assert "already accepted or discarded" in client.post(address, {"draft": [1]}).text


@pytest.mark.parametrize(("button", "left"), [("reject", [2]), ("open", [1, 2])])
def test_acting_on_one_question_keeps_the_answers_typed_for_the_others(world, asking, button, left):
    drafting.ask_for_answers(newest(), [replace(REPORTED, scope="house1")])
    client, address = world.client(), f"/draftings/{asking.pk}/"
    after = client.post(address, {"answer-1": "", "answer-2": "shed", button: 1})
    assert after.url == address + ("?edit=1" if button == "open" else "")
    assert ">shed</textarea>" in client.get(address).text
    assert (list(Drafting.objects.get().waiting), newest().case_count) == (left, 0)
