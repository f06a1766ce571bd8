"""Processes that use one store. Each says what it is about to do, and again when that was acknowledged."""

import itertools
import os
import random
import sys
from functools import partial
from pathlib import Path

from mstar_runtime.serving import models
from tests.runtime.serving import stores


def say(*words):
    os.write(1, f"{' '.join(map(str, words))}\n".encode())


def churn(memory, seed, shows_all=True):
    draw, mine = random.Random(seed), []
    for number in itertools.count():
        scope, roll = draw.choice("abc"), draw.random()
        if roll < 0.5:
            text = f"<{seed}.{number}>"
            memory.write(text, scope, id=text[1:-1], time=f"2026-01-{draw.randint(1, 28):02}" if roll < 0.1 else None)
            mine.append((scope, text))
            say("wrote", scope, text)
        elif roll < 0.65 and mine:
            scope, text = mine.pop(draw.randrange(len(mine)))
            say("forgetting", scope, text)
            memory.forget(scope, text[1:-1])
            say("forgot", scope, text)
        else:
            seen = [text for text in memory.read("?", scope).split() if text.startswith(f"<{seed}.")]
            assert not shows_all or sorted(seen) == sorted(text for home, text in mine if home == scope)
            say("read", scope, "-")


def forked(memory, _):
    memory.write("parent")
    children = []
    for name in ("one", "two"):
        if not (child := os.fork()):
            for number in range(5):
                memory.write(f"{name}{number}", name)
            say(memory.read("?"), *memory.read("?", name).split())
            memory.close()
            sys.exit()
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0]
    memory.write("after")
    say(*memory.read("?").split(), len(memory.episodes("two")))


if __name__ == "__main__":
    job, program, store, url, seed = sys.argv[1:]
    models.reranker_for = lambda *choice: None
    source = getattr(stores, program) if program.isupper() else Path(program).read_text()
    with stores.kind(source)(store, max_open_scopes=2, **stores.models(url)) as opened:
        {"churn": churn, "churn-any": partial(churn, shows_all=False), "forked": forked}[job](opened, seed)
