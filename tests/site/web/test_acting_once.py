import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from benchmarks.data import datasets
from evolution.control import comments
from evolution.models import Comment, Run
from mstar_site.models import Submission
from teams import membership, tokens
from teams.models import Role, Token, User
from tests.site.web.forms import fields_of

pytestmark = pytest.mark.database


def comment_form(world, client):
    program = world.program()
    fields = fields_of(client.get(program.get_absolute_url()), "text") | {"text": "Looks right."}
    return f"{program.get_absolute_url()}comments/", fields


def test_a_second_click_waits_for_the_first_and_gets_its_answer(world, monkeypatch):
    client, add, inside, answers = world.client(), comments.add, threading.Event(), []
    address, fields = comment_form(world, client)
    waiting = threading.Event()
    monkeypatch.setattr("mstar_site.web.once.time.sleep", lambda seconds: waiting.set())
    monkeypatch.setattr(comments, "add", lambda *given: inside.set() or (waiting.wait(30) and add(*given)))

    def click():
        answers.append(client.post(address, fields)["Location"])
        connection.close()

    first = threading.Thread(target=click)
    first.start()
    assert inside.wait(30)
    other = Client()
    other.cookies = client.cookies
    second = other.post(address, fields)
    first.join()
    assert (answers, Comment.objects.count()) == ([second["Location"]], 1)


def test_other_words_or_a_new_page_act_again_and_a_late_repeat_is_told(world):
    client = world.client()
    address, fields = comment_form(world, client)
    for sent in (fields, fields | {"text": "Or not."}, comment_form(world, client)[1]):
        client.post(address, sent)
    Submission.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    assert "was sent before, so nothing was done" in client.post(address, fields, follow=True).text
    assert Comment.objects.count() == 3


def test_a_form_that_was_refused_acts_once_its_cause_is_gone(world):
    client, run = world.client(), world.start()
    address, fields = f"/runs/{run.pk}/steer/archive/", {"form_key": "page"}
    client.post(address, fields)
    client.post(f"/runs/{run.pk}/steer/stop/", fields)
    client.post(address, fields)
    assert Run.objects.get().archived


def test_a_second_click_on_an_invitation_gets_the_session_that_the_first_began(world):
    address, browser = membership.invite(world.team, Role.MEMBER, "", world.owner), Client()
    fields = fields_of(browser.get(address), "username")
    fields |= {"username": "new", "password1": "a long enough phrase", "password2": "a long enough phrase"}
    Client().post(address, fields)  # its answer never arrives
    assert browser.post(address, fields, follow=True).context["user"] == User.objects.get(username="new")


def test_an_idempotency_key_repeats_the_answer_for_the_same_request_and_token_alone(world):
    dataset, secret = world.dataset(), tokens.issue(world.team, world.owner, "t", read_only=False)
    body = {"dataset": "houses", "agent": "agent", "embedder": "embedder", "seeds": ["vector-search"]}

    def start(key, **changes):
        headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": key}
        return Client().post("/api/v1/runs", body | changes, "application/json", headers=headers)

    first, again = start("a"), start("a")
    assert (first.status_code, again.status_code, again.json()) == (201, 201, first.json())
    assert [start("a", name="Other").status_code, start("b").status_code, Run.objects.count()] == [422, 201, 2]
    Run.objects.update(status="stopped")
    datasets.delete(dataset)
    assert start("a").status_code == 409
    Token.objects.all().delete()
    assert start("a").status_code == 401


def test_a_form_that_outlives_its_session_is_handed_back_and_can_be_sent_again(world):
    client = world.client()
    address, fields = comment_form(world, client)
    client.logout()
    back = client.post(address, fields)
    assert (back.status_code, fields_of(back, "text")) == (401, fields)
    world.client().post(address, fields)
    assert Comment.objects.get().text == "Looks right."


def test_a_secret_is_not_handed_back(world):
    back = Client().post("/connections/new/", {"key": "sk-secret", "name": "mine"})
    assert (back.status_code, "sk-secret" in back.text) == (401, False)


def test_a_new_link_shows_again_after_a_second_click_and_then_no_more(world, monkeypatch):
    client, fields = world.client(), {"role": Role.VIEWER, "form_key": "page"}
    first, second = (client.post("/team/invite/", fields, follow=True).context["link"] for _ in range(2))
    monkeypatch.setattr("teams.pages.SECOND_CLICK_SECONDS", -1)
    assert (second, "/invitations/" in first[1], client.get("/team/").context["link"]) == (first, True, None)
