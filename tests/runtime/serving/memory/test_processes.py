import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.installation import ROOT
from tests.runtime.serving import stores

pytestmark = pytest.mark.servers


def command(*arguments):
    return [sys.executable, "-m", "tests.runtime.serving.traffic", *map(str, arguments)]


@pytest.mark.parametrize("program", ["EXTRACTING", "DELETING"])
def test_processes_that_write_read_forget_and_are_killed_lose_nothing(program, opened, store, server):
    def until_killed(seed):
        arguments = command("churn", program, store, server.url, seed)
        with subprocess.Popen(arguments, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
            lines = [process.stdout.readline() for _ in range(random.Random(seed).randint(20, 50))]
            watcher.read("?", "abc"[seed % 3])
            process.kill()
            lines += process.stdout
        assert process.returncode == -9
        return [tuple(line.split()) for line in lines]

    source = getattr(stores, program)
    watcher = opened(source)
    with ThreadPoolExecutor(3) as pool:
        said = [line for lines in pool.map(until_killed, range(4)) for line in lines]
    wrote, forgetting, forgot = (
        {(scope, text) for verb, scope, text in said if verb == wanted} for wanted in ("wrote", "forgetting", "forgot")
    )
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
