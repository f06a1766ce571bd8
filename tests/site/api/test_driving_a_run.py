import io
import json

import pytest
from django.test import Client

from teams import tokens
from tests.evolution.library.shelves import SMALL
from tests.scripted.models import NOTES, jsonl, replacing

pytestmark = pytest.mark.database


def test_the_api_drives_a_run_from_upload_to_export(world):
    api = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")

    def post(path, **body):
        return api.post(f"/api/v1{path}", body, "application/json").json()

    file = io.BytesIO(jsonl(SMALL).encode())
    file.name = "houses.jsonl"
    assert api.post("/api/v1/datasets", {"files": file}).json()["cases"] == 12
    seed = post("/programs", source=NOTES)["name"]
    run = post(
        "/runs", dataset="houses", seeds=[seed], agent="agent", reflector="external", review="every", generations=1
    )["run"]
    world.drain()
    assert post(f"/runs/{run}/patches", patch="nothing")["error"]["code"] == "bad_request"
    patch = post(f"/runs/{run}/patches", patch=replacing("KEEP = 3", "KEEP = 6"))["id"]
    world.drain()
    assert api.get("/api/v1/patches?status=waiting").json()["count"] == 1
    assert [post(f"/patches/{patch}/decision", decision="approve").get("error") for _ in range(2)][1][
        "code"
    ] == "conflict"
    world.drain()
    report = api.get(f"/api/v1/runs/{run}").json()
    assert report["status"] == "finished"
    assert report["test"]["best"] == 1
    assert len(api.get(f"/api/v1/runs/{run}/events?limit=2").json()["items"]) == 2
    assert post(f"/runs/{run}/forks", program=report["best"], guidance="More.")["programs"][0]["score"] == 1
    assert api.get(f"/api/v1/programs/{report['programs'][1]['id']}/export").content[:2] == b"PK"
    assert json.loads(api.get("/api/v1/nowhere").content)["error"]["code"] == "not_found"
