import pytest

from tests.scripted.server import QUOTA

LEEDS = {"scope": "acme", "text": "We moved to Leeds.", "id": "e1"}


def recall(client, **more):
    return client.post("/v1/recall", json={"scope": "acme", "question": "Where are we?", **more}).json()


def test_a_recall_has_the_text_and_the_prompt_that_was_scored(client):
    assert client.post("/v1/episodes", json=LEEDS).json() == {"id": "e1"}
    found = recall(client)
    assert found["text"] == "We moved to Leeds."
    assert all(part in found["prompt"] for part in ("Leeds", "We sell kettles.", "Answer briefly."))
    assert found["degraded"] == ""
    assert recall(client, scope="other")["text"] == ""


def test_episodes_and_scopes_are_listed_in_pages(client):
    for number in range(3):
        more = {"id": number, "time": f"2026-03-0{number + 1}", "metadata": {"ticket": number}, "outcome": "success"}
        client.post("/v1/episodes", json=LEEDS | more)
    client.post("/v1/episodes", json=LEEDS | {"scope": 7})
    [second] = client.get("/v1/episodes?scope=acme&limit=1&offset=1").json()["items"]
    assert second == {
        "id": "1",
        "text": "We moved to Leeds.",
        "time": "2026-03-02T00:00:00",
        "outcome": "success",
        "metadata": {"ticket": 1},
    }
    assert client.get("/v1/scopes").json() == {"items": ["7", "acme"]}


def test_an_update_keeps_what_it_leaves_out(client):
    client.post("/v1/episodes", json=LEEDS | {"metadata": {"ticket": 41}})
    client.put("/v1/episodes", json=LEEDS | {"text": "We moved to York."})
    assert recall(client)["text"] == "We moved to York."
    assert client.get("/v1/episodes?scope=acme").json()["items"][0]["metadata"] == {"ticket": 41}


@pytest.mark.parametrize(("address", "left"), [("episodes?scope=acme&id=e1", "It rains."), ("scopes?scope=acme", "")])
def test_forgetting(client, address, left):
    client.post("/v1/episodes", json=LEEDS)
    client.post("/v1/episodes", json={"scope": "acme", "text": "It rains."})
    assert client.delete(f"/v1/{address}").status_code == 200
    assert recall(client)["text"] == left


def test_messages_are_an_episode(client):
    said = [{"role": "user", "content": [{"type": "text", "text": "We moved to Leeds."}]}]
    client.post("/v1/episodes", json={"scope": "acme", "messages": said})
    assert "We moved to Leeds." in recall(client)["text"]


@pytest.mark.parametrize("last", [[], [{"role": "user", "content": "Yes, cancel it."}]])
def test_the_query_step_sees_the_earlier_messages_and_the_question_once(client, server, last):
    recall(client, question="Yes, cancel it.", messages=[{"role": "assistant", "content": "Order 41?"}, *last])
    assert "Order 41?" in server.calls[-1].text
    assert server.calls[-1].text.count("Yes, cancel it.") == 1


def test_feedback_is_kept_with_the_scope(client):
    assert client.post("/v1/feedback", json={"recall": recall(client)["id"], "answer": "Hull"}).status_code == 200
    assert "Hull" in client.get("/v1/export?scope=acme").text


def test_with_the_model_down_a_write_is_kept_and_a_recall_says_degraded(client, server):
    server.fault = QUOTA
    assert client.post("/v1/episodes", json=LEEDS).status_code == 200
    assert recall(client, timeout=1)["degraded"]
    assert len(client.get("/v1/episodes?scope=acme").json()["items"]) == 1


def test_forgetting_an_empty_scope_tells_nothing_of_another_scopes_ids(client):
    client.post("/v1/episodes", json={"scope": "alice", "id": "e1", "text": "one"})
    assert client.delete("/v1/scopes?scope=e1").status_code == 200


def test_forgetting_a_misspelt_scope_says_that_nothing_was_found(client):
    client.post("/v1/episodes", json={"scope": "dana+shop@example.org", "text": "one"})
    assert client.delete("/v1/scopes?scope=dana+shop@example.org").json() == {"ok": True, "found": False}
    assert client.delete("/v1/scopes?scope=dana%2Bshop@example.org").json() == {"ok": True, "found": True}


def test_an_update_may_change_the_metadata_alone(client):
    client.post("/v1/episodes", json={"scope": "a", "id": "e1", "text": "one"})
    client.put("/v1/episodes", json={"scope": "a", "id": "e1", "metadata": {"n": 1}})
    [episode] = client.get("/v1/episodes?scope=a").json()["items"]
    assert episode["text"] == "one"
    assert episode["metadata"] == {"n": 1}
