"""Each of the reflector's tools acts on the arguments that the API is given."""

import pytest

from evolution.search import lessons
from evolution.search.experiments.investigation import METHODS
from teams import tokens
from tests.scripted.models import replacing, rows
from tests.scripted.searching import BLIND, RANKER

pytestmark = pytest.mark.searches

MEND = replacing("SKIP = 1", "SKIP = 0")


def test_every_tool_and_a_proposal_act_on_their_arguments(world):
    seeds = [world.program(BLIND), world.program(BLIND.replace("SKIP = 1", "SKIP = 1 + 0"), "other")]
    run = world.evolve(world.dataset(rows(1, 9)), seeds=seeds, external=True, static=4)
    headers = {"Authorization": f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}"}
    client, other = world.client(), replacing("SKIP = 1 + 0", "SKIP = 0")

    def post(route, given):
        return client.post(f"/api/v1/runs/{run.pk}/{route}", given, "application/json", headers=headers).json()

    calls = [
        ("programs", {}, "other (a seed"),
        ("program", {"name": "other"}, "SKIP = 1 + 0"),
        ("failures", {"search": "no such words"}, "0 of "),
        ("misses", {"search": "c2 ("}, "1 of 6 misses"),
        ("case", {"case": "c2"}, "c2 (house0"),
        ("history", {"scope": "house0", "search": "kettle0x0"}, "1 of 9 lines"),
        ("memory", {"scope": "house0", "search": "kettle0x0"}, "9 rows, 1 match"),
        ("recall", {"scope": "house0", "question": "Where is the kettle0x0?"}, " is in the "),
        ("rehearse", {"patch": other, "parent": "other"}, "More: c1 c2 c3"),
        ("rehearse", {"patch": f"Parent: other\n{other}"}, "More: c1 c2 c3"),
        ("tune", {"patch": RANKER, "parent": "notes"}, "Fitted weights show"),
        ("try_draft", {"patch": MEND, "parent": "notes", "cases": ["c1", "c2"]}, "draft 2.00"),
    ]
    assert {name for name, _, _ in calls} == set(METHODS)
    for name, given, words in calls:
        answer = post(f"tools/{name}", given)
        assert words in answer.get("result", ""), (name, answer)
    assert "takes: program, search" in str(post("tools/failures", {"colour": "red"}))
    assert post("patches", {"patch": other, "parent": "other", "lessons": ["Skip nothing."]})["parent"] == "other"
    assert lessons.text_of(run) == "Skip nothing."
