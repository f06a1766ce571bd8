import json
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.running.any_order import takes_any_order
from programs.catalogue import builtin_sources
from tests.installation import ROOT
from tests.runtime.serving import stores

pytestmark = pytest.mark.servers


def command(*arguments):
    return [sys.executable, "-m", "tests.runtime.serving.traffic", *map(str, arguments)]


def killed_in_turn(arguments, seeds, most, meanwhile):
    """The scopes and texts that were written, that were about to be forgotten, and that were."""

    def until_killed(seed):
        with subprocess.Popen(command(*arguments, seed), cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
            try:
                lines = [process.stdout.readline() for _ in range(random.Random(seed).randint(20, most))]
                meanwhile("abc"[seed % 3])
            finally:
                process.kill()
            lines += process.stdout
        assert process.returncode == -9
        return [tuple(line.split()) for line in lines]

    with ThreadPoolExecutor(3) as pool:
        said = [line for lines in pool.map(until_killed, seeds) for line in lines]
    return [{line[1:] for line in said if line[0] == verb} for verb in ("wrote", "forgetting", "forgot")]


def quoting(prompt):
    """Has what each built-in program looks for, and carries the episodes' texts into whatever it keeps."""
    text = " ".join(["parcel", *re.findall(r"<\d+\.\d+>", prompt)[-3:]])
    reply = {
        "summary": text,
        "links": [{"id": 0, "context": text}],
        "operations": [{"op": "add", "text": text}],
        "skill": {"name": "sending", "procedure": text},
        "tool": "finish",
        "sheet": f"<cheatsheet>{text}</cheatsheet>",
    }
    return json.dumps(reply)


def unnumbered(held):
    kept = [index for index, column in enumerate(held.columns) if column not in ("id", "key")]
    return held.name, held.total, [[row[index] for index in kept] for row in held.rows]


@pytest.mark.parametrize(
    ("name", "store"),
    [
        *((name, "sqlite") for name in sorted(builtin_sources())),
        *(pytest.param(name, "postgresql", marks=pytest.mark.database) for name in ("hybrid-search", "memorybank")),
    ],
    indirect=["store"],
)
def test_every_built_in_program_survives_kills_from_a_checkpoint(name, opened, store, server, tmp_path, monkeypatch):
    monkeypatch.setattr("mstar_runtime.serving.models.reranker_for", lambda *choice: None)
    server.respond.toolkit, source = quoting, builtin_sources()[name]
    (tmp_path / "program.py").write_text(source)

    def checkpoint():
        with opened(source) as memory:
            for scope in "abc":
                memory.write("The parcel went to York.", scope, outcome="success")
                memory.read("Which parcel?", scope)
        with closing(Journal(store)) as journal:
            assert len(journal.run("SELECT 1 FROM checkpoints WHERE length(state) > 0")) == 3

    def states(memory):
        return [stores.as_it_stands(memory, "Which parcel?", scope) for scope in "abc"]

    def comparable(states):
        """`delete` leaves gaps in a program's own numbering, and a replay leaves none."""
        if "def delete(" not in source:
            return states
        if takes_any_order(source):  # it holds its rows as they arrived, and a replay holds them by their times
            return [(context, [(each.name, each.total) for each in held]) for context, held in states]
        return [(context, [unnumbered(each) for each in held if each.name != "next_key"]) for context, held in states]

    checkpoint()
    watcher = opened(source)
    arguments = ("churn-any", tmp_path / "program.py", store, server.url)
    wrote, forgetting, forgot = killed_in_turn(arguments, range(2), 30, partial(watcher.read, "Which parcel?"))
    for then in (checkpoint, lambda: None):  # from what the killed ones left, and then from a checkpoint for certain
        live, resumed = states(watcher), states(opened(source))
        stores.without_checkpoints(store)
        replayed = states(opened(source))
        assert comparable(live) == comparable(replayed)
        assert comparable(resumed) == comparable(replayed)
        then()
    kept = {(scope, episode.text) for scope in "abc" for episode in watcher.episodes(scope)}
    assert wrote - forgetting <= kept
    stored = stores.everything_in(store) + repr(live).encode()
    assert forgot
    assert [text for _, text in forgot if text.encode() in stored] == []


@pytest.mark.parametrize("program", ["EXTRACTING", "DELETING"])
def test_processes_that_write_read_forget_and_are_killed_lose_nothing(program, opened, store, server):
    source = getattr(stores, program)
    watcher = opened(source)
    arguments = ("churn", program, store, server.url)
    wrote, forgetting, forgot = killed_in_turn(arguments, range(4), 50, partial(watcher.read, "?"))
    live = {scope: watcher.read("?", scope) for scope in "abc"}
    resumed = opened(source)
    assert {scope: resumed.read("?", scope) for scope in "abc"} == live
    stores.without_checkpoints(store)
    replayed = opened(source)
    assert {scope: replayed.read("?", scope) for scope in "abc"} == live
    assert [(scope, text) for scope, text in wrote - forgetting if text not in live[scope]] == []
    stored = stores.everything_in(store)
    assert forgot
    assert [text for scope, text in forgot if text in live[scope] or text.encode() in stored] == []


def test_children_of_a_fork_use_and_close_it_beside_their_parent(store, server):
    arguments = command("forked", "EXTRACTING", store, server.url, 0)
    lines = subprocess.run(arguments, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout
    assert sorted(lines.splitlines()) == [
        "parent after 5",
        "parent one0 one1 one2 one3 one4",
        "parent two0 two1 two2 two3 two4",
    ]
