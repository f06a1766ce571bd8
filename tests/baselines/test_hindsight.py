"""The example adapter, before a mock that answers as Hindsight 1.2 does with no language model."""

import json
import re
from datetime import UTC, datetime

import httpx2
import pytest
from fastapi.testclient import TestClient

from examples.hindsight import adapter, fill, passages


class Hindsight:
    """Ranks a bank's items by the words that they share with the query."""

    def __init__(self):
        self.banks, self.requests = {}, []

    def __call__(self, request):
        self.requests.append(request)
        if not (route := re.fullmatch(r"/v1/default/banks/([^/]+)(|/memories|/memories/recall)", request.url.path)):
            return httpx2.Response(404, json={"detail": "Not Found"})
        if request.method == "DELETE":
            return httpx2.Response(200, json={"success": True, "deleted_count": len(self.banks.pop(route[1], []))})
        body = json.loads(request.content)
        return self.retain(route[1], body["items"]) if route[2] == "/memories" else self.recall(route[1], body["query"])

    def retain(self, bank, items):
        if not all(item["content"].strip() for item in items):
            return httpx2.Response(422, json={"detail": [{"msg": "blank content"}]})
        ids = {item["document_id"] for item in items}
        self.banks[bank] = [item for item in self.banks.get(bank, []) if item["document_id"] not in ids] + items
        return httpx2.Response(200, json={"success": True, "items_count": len(items)})

    def recall(self, bank, query):
        if not (asked := set(re.findall(r"\w+", query))):
            return httpx2.Response(422, json={"detail": [{"msg": "no word"}]})
        if bank not in self.banks:
            return httpx2.Response(404, json={"detail": f"Bank '{bank}' not found"})
        ranked = sorted(self.banks[bank], key=lambda item: -len(asked & set(re.findall(r"\w+", item["content"]))))
        return httpx2.Response(200, json={"results": [self.result(item) for item in ranked]})

    def result(self, item):
        time = None if item["timestamp"] == "unset" else datetime.fromisoformat(item["timestamp"]).astimezone(UTC)
        return {"text": item["content"], "mentioned_at": time and time.isoformat(), "metadata": item["metadata"]}


def before(hindsight, address="http://127.0.0.1"):
    return TestClient(adapter(httpx2.Client(base_url=address, transport=httpx2.MockTransport(hindsight)), 70, 0))


def recall(client, scope="a/b", question="Where is the warehouse?"):
    return client.post("/v1/recall", json={"scope": scope, "question": question, "timeout": 5})


def test_a_scope_recalls_its_best_passages_under_their_local_day_until_it_is_deleted():
    client = before(Hindsight())
    text = "Bob: Shall we have some tea?\n\nAnn: the warehouse is in Leeds."
    dated = {"scope": "a/b", "id": "1", "text": text, "time": "2026-03-02T23:30:00-05:00"}
    for episode in (dated, dated, {"scope": "a/b", "id": "2", "text": "A warehouse burned."}):
        assert client.post("/v1/episodes", json=episode).json() == {"id": episode["id"]}
    assert recall(client).json() == {"text": "A warehouse burned.\n[2026-03-02]\nAnn: the warehouse is in Leeds."}
    assert recall(client, "a").json() == {"text": ""}
    assert client.delete("/v1/scopes", params={"scope": "a/b"}).status_code == 200
    assert recall(client).json() == {"text": ""}


def test_the_token_and_the_clock_reach_hindsight():
    hindsight, asked = Hindsight(), {"scope": "a", "question": "When?", "now": "2026-03-02T10:00:00+01:00"}
    before(hindsight).post("/v1/recall", json=asked, headers={"Authorization": "Bearer key"})
    [sent] = hindsight.requests
    assert sent.headers["Authorization"] == "Bearer key"
    assert json.loads(sent.content) == {"query": "When?", "query_timestamp": "2026-03-02T10:00:00+01:00"}


def test_a_failure_is_never_an_empty_recall():
    def down(request):
        raise httpx2.ConnectError("refused")

    assert recall(before(down)).status_code == 503
    assert recall(before(Hindsight(), "http://127.0.0.1/wrong")).status_code == 404
    refused = recall(before(Hindsight()), question="??")
    assert refused.status_code == 422
    assert "no word" in refused.json()["error"]["message"]


@pytest.mark.parametrize(("size", "made"), [(0, ["ab", "cd", "efghij"]), (5, ["ab\ncd", "efghij"])])
def test_lines_are_joined_up_to_the_size(size, made):
    assert passages("ab\n \ncd\nefghij", size) == made


def test_a_passage_that_is_too_long_makes_way_unless_it_is_the_best():
    assert fill([("", "abc"), ("", "too long"), ("", "de")], 6) == "abc\nde"
    assert fill([("", "too long"), ("", "de")], 6) == "too lo"
