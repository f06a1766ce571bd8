from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from teams import tokens


def test_a_refusal_names_the_field_that_settles_it(world):
    api = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")

    def load(**fields):
        file = SimpleUploadedFile("a.csv", b"time,text\nsent,body\n2026-04-03 10:00 BST,One\n")
        return api.post("/api/v1/datasets", {"files": file, "header_row": 2, **fields}).json()

    assert "the field zones: BST=" in load()["error"]["message"]
    assert load(zones="BST=+1")["episodes"] == 1
