"""A deployment that has had some traffic."""

import sqlite3
from contextlib import closing

from deployments import stores
from programs import publishing
from tests.deployments.deployed import deployed
from tests.scripted.models import LEAN

ADDRESS, QUESTION = "I live at 12 Quince Lane, by the Café Été.", "Which lane do I live in?"
CALL = {"id": "c1", "type": "function", "function": {"name": "find_order", "arguments": '{"feedback": null}'}}
EARLIER = [
    {"role": "user", "content": "Has my rhubarb come?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Not yet."},
]


def publish(world, source=LEAN, name="support"):
    return publishing.publish(world.program(source), name, world.owner)


def serving(world, name="support", **fields):
    """Return a deployment, and the id of a recall of dana's that was reported as wrong."""
    deployment = deployed(publish(world, name=name), **fields)
    deployment.tokens.all().delete()  # each has the same, and a test may want several
    with stores.opened(deployment) as memory:
        memory.write(ADDRESS, "dana", id="moved")
        memory.write("I like tea.", "eli", id="drink")
        memory.recall("What do I like?", "eli")
        recall = memory.recall([*EARLIER, {"role": "user", "content": QUESTION}], "dana").id
        memory.feedback(recall, helpful=False, given="Medlar Road", comment="That was years ago")
    return deployment, recall


def in_files(deployment, text):
    path = stores.location(deployment)
    return any(text.encode() in each.read_bytes() for each in path.parent.glob(f"{path.name}*"))


def run(deployment, sql, *values):
    with closing(sqlite3.connect(stores.location(deployment))) as db, db:
        return db.execute(sql, values).fetchall()
