"""Calls for 20 generations on 120 episodes and 60 static cases, against 250 a candidate.

Run: python -m perf.calls [SEEDS]

Scripted patches touch the logic (half), the query or the extraction (a quarter each), and make a program 0.10 worse,
no different or 0.03 better (a third each). A child answers a fifth of its cases differently from its parent by chance.
Like the 250, the count is of the agent's calls during the search, so it leaves out the reflector and the final test.
"""

import json
import random
import re
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

from perf.harness import files, models, mstar
from tests.scripted.models import NOTES, ScriptedModels, between, replacing
from tests.scripted.server import Call, ScriptedServer

EPISODES, CASES, CANDIDATES, BUDGET = 120, 60, 21, 250
PROGRAM = NOTES.replace("KEEP = 3", "LEVEL = 0.5\nHISTORY = ''").replace(
    '"\\n".join(self.notes[-KEEP:])', "f'{LEVEL} {HISTORY}'"
)
INSTRUCTIONS = {"query": "INSTRUCTION_QUERY", "extract": "INSTRUCTION_KNOWLEDGE_ITEM"}
RECORDS = [
    *({"scope": f"s{s}", "text": f"Episode {s} {n}"} for s in range(9) for n in range(20)),
    *({"scope": f"s{s}", "question": f"Case {s} {n}?", "answer": "yes"} for s in range(9) for n in range(50)),
]


def stage_of(generation: int) -> str:
    return ("logic", "query", "logic", "extract")[generation % 4]


def reflect(brief: str) -> str:
    number = int(re.search(r"for generation (\d+)", brief)[1])
    level, history = re.search(r"^LEVEL = (.*)\nHISTORY = '(.*)'", brief, re.MULTILINE).groups()
    patch = replacing(
        f"LEVEL = {level}\nHISTORY = '{history}'",
        f"LEVEL = {float(level) + (-0.10, 0, 0.03)[number % 3]:.2f}\nHISTORY = '{history} {number}'",
    )
    if name := INSTRUCTIONS.get(stage_of(number)):
        patch += replacing(re.search(rf"^{name} = .*", brief, re.MULTILINE)[0], f'{name} = "Version {number}."')
    return patch


def answer(seed: int, call: Call) -> str:
    level, *history = between(call.text, "memory").split() or ["0"]
    question = f"{seed} {call.messages[-1]['content']}"
    redrawn = [step for step in history if random.Random(f"{question} {step}").random() < 0.2]
    return "yes" if random.Random(f"{question} {redrawn[-1:]} luck").random() < float(level) else "no"


def purposes(home: Path) -> dict[str, str]:
    """Of each episode's text and each question: static, rotating, confirm or test."""
    with closing(sqlite3.connect(home / "mstar.sqlite3")) as db:
        sets = json.loads(db.execute("SELECT cases FROM evolution_run").fetchone()[0])
        cases = {pk: row for pk, *row in db.execute("SELECT id, question, scope_id FROM benchmarks_case")}
        searched = {cases[pk][1] for pk in sets["static"]}
        episodes = db.execute("SELECT text, scope_id FROM benchmarks_episode")
        written = {text: "static" if scope in searched else "test" for text, scope in episodes}
    return written | {cases[pk][0]: name for name, ids in sets.items() for pk in ids}


def search(seed: int, racing: str) -> list[Counter]:
    """The calls of the seed and of each generation, by purpose and stage."""
    data, program = files(RECORDS)
    program.write_text(PROGRAM)
    script = ScriptedModels()
    script.reflect, script.answer = reflect, partial(answer, seed)
    with ScriptedServer(script) as server:
        options = ("--static", CASES, "--test", 1, "--seed", seed, racing)
        mstar("evolve", "--dataset", data, "--from", program, *options, **models(server))
    purpose, generations = purposes(data.parent), [Counter()]
    for call in server.calls:
        if "# Your reply" in call.text:
            generations.append(Counter())
        else:
            stage = "answer" if "<memory>" in call.text else "query" if "<request>" in call.text else "extract"
            generations[-1][purpose[re.search(r"Episode \d+ \d+|Case \d+ \d+\?", call.text)[0]], stage] += 1
    return generations


def within_the_formula(generation: int, calls: Counter) -> bool:
    touched = {stage_of(generation)} if generation else {"extract", "query"}
    most = {"extract": EPISODES * ("extract" in touched), "query": CASES * ("query" in touched), "answer": CASES}
    return all(calls["static", stage] <= limit for stage, limit in most.items())


def share(run: list[Counter], *wanted: str) -> float:
    spent = sum(count for calls in run for (purpose, _), count in calls.items() if purpose in wanted)
    return spent / (CANDIDATES * BUDGET)


if __name__ == "__main__":
    for racing in ("--no-racing", "--racing"):
        runs = [search(seed, racing) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 5)]
        totals = [share(run, "static", "rotating", "confirm") for run in runs]
        parts = {name: sum(share(run, name) for run in runs) / len(runs) for name in ("static", "rotating", "confirm")}
        over = sum(not within_the_formula(*each) for run in runs for each in enumerate(run))
        print(
            f"{racing}: {sum(totals) / len(runs):.1%} of {BUDGET} a candidate ({min(totals):.1%} to {max(totals):.1%} "
            f"over {len(runs)} seeds): {', '.join(f'{name} {part:.1%}' for name, part in parts.items())}. "
            f"Candidates above the formula: {over}",
            flush=True,
        )
