"""A program gets the same contexts whether it is scored directly, or through `serve` as an outside memory."""

from contextlib import closing

import pytest

from baselines import references
from evolution.library import packages
from programs import catalogue, export
from tests.runtime.server.served import TOKEN, Package
from tests.scripted.models import NOTES, rows

CLOCKED = NOTES.replace("append(item.fact)", 'append(f"{self.toolkit.episode.time} {item.fact}")').replace(
    "self.notes[-KEEP:]", "[str(self.toolkit.now), query.text, *map(str, self.toolkit.messages), *self.notes]"
)


def records():
    """With cases in the middle of the history, and one that has earlier turns."""
    made = [row | {"time": f"{row['time']}T23:30:00-05:00"} if "time" in row else row for row in rows(2, 5)]
    turns = [{"role": "user", "content": "I lost the violin0x2."}, {"role": "assistant", "content": "Oh no."}]
    asked = {"scope": "house0", "answer": "attic0"}
    return [
        *made,
        asked | {"question": "Where is the ladder0x1 today?", "time": "2026-01-03T00:15:00-05:00"},
        asked
        | {"messages": [*turns, {"role": "user", "content": "Where is it?"}], "time": "2026-01-04T23:00:00-05:00"},
    ]


def contexts(evaluation):
    return {each.case_id: each.trace["context"] for each in evaluation.results.all()}


@pytest.mark.servers
@pytest.mark.parametrize("source", [CLOCKED, catalogue.builtin_sources()["vector-search"]], ids=["clocked", "vectors"])
def test_the_contexts_are_the_same(world, tmp_path, source):
    dataset = world.dataset(records())
    direct = world.evaluate(source, dataset)
    with closing(Package(tmp_path, world.server)) as package:
        export.write_to(tmp_path / "package", packages.package(direct.program))
        package.serve()
        served = world.evaluate(references.find(world.team, package.url, may_name_address=True, token=TOKEN), dataset)
    assert len(contexts(direct)) == 12
    assert contexts(served) == contexts(direct)
