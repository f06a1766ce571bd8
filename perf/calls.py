"""Calls for 20 generations on 120 episodes and 60 static cases, against 250 a candidate.

Run: python -m perf.calls [SEEDS]

The agent is right where the program shows the case's evidence. Each scripted patch changes the retrieval of a fifth
of the cases, and makes a program 0.10 worse, no different or 0.03 better (a third each). There are two kinds of search:

- `extracting`: the program uses its item and its query, and a quarter of the patches touch each, as the authors' did;
- `verbatim`: it uses neither, like `hybrid-search`, so every patch is to the logic, and is rehearsed free.

Like the 250, the count is of the agent's calls during the search, so it leaves out the reflector and the final test.
"""

import json
import re
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from perf.harness import files, models, mstar
from tests.scripted.models import NOTES, ScriptedModels, between, replacing
from tests.scripted.server import Call, ScriptedServer

EPISODES, CASES, CANDIDATES, BUDGET = 120, 60, 21, 250
READ = """def draw(*about):
            return int(hashlib.sha256(repr((SEED, query.text, about)).encode()).hexdigest()[:8], 16) / 16**8

        redrawn = [step for step in HISTORY.split() if draw(step) < 0.2]
        wanted = int(query.text.rstrip("?").split()[-1]) if query.text[-2].isdigit() else 0
        return self.notes[(wanted + (draw(redrawn[-1:], "luck") >= LEVEL)) % len(self.notes)]"""
PROGRAM = NOTES.replace("KEEP = 3", "import hashlib\nLEVEL = 0.5\nHISTORY = ''").replace(
    'return "\\n".join(self.notes[-KEEP:])', READ
)
KINDS = {"extracting": PROGRAM, "verbatim": PROGRAM.replace("item.fact", "raw_text") + "VERBATIM_QUERY = True\n"}
INSTRUCTIONS = {"query": "INSTRUCTION_QUERY", "extract": "INSTRUCTION_KNOWLEDGE_ITEM"}
RECORDS = [
    *({"scope": f"s{s}", "id": n, "text": f"Episode {s} {n}"} for s in range(9) for n in range(20)),
    *(
        {"scope": f"s{s}", "question": f"Case {s} {n}?", "answer": "yes", "evidence": [n % 20]}
        for s in range(9)
        for n in range(50)
    ),
]


def stage_of(generation: int) -> str:
    return ("logic", "query", "logic", "extract")[generation % 4]


def reflect(brief: str) -> str:
    number = int(re.search(r"for generation (\d+)", brief)[1])
    tries = brief.count("# Your attempt")
    level, history = re.search(r"^LEVEL = (.*)\nHISTORY = '(.*)'", brief, re.MULTILINE).groups()
    patch = replacing(
        f"LEVEL = {level}\nHISTORY = '{history}'",
        f"LEVEL = {float(level) + (-0.10, 0, 0.03)[(number + tries) % 3]:.2f}\nHISTORY = '{history} {number}.{tries}'",
    )
    if (name := INSTRUCTIONS.get(stage_of(number))) and not re.search("^VERBATIM_QUERY", brief, re.MULTILINE):
        patch += replacing(re.search(rf"^{name} = .*", brief, re.MULTILINE)[0], f'{name} = "Version {number}."')
    return patch


def answer(call: Call) -> str:
    shown, asked = (
        re.findall(r"\d+", text)[-1:] for text in (between(call.text, "memory"), call.messages[-1]["content"])
    )
    return "yes" if shown == [str(int(asked[0]) % 20)] else "no"


def purposes(home: Path) -> dict[str, str]:
    """Of each episode's text and each question: static, rotating, confirm or test."""
    with closing(sqlite3.connect(home / "mstar.sqlite3")) as db:
        sets = json.loads(db.execute("SELECT cases FROM evolution_run").fetchone()[0])
        cases = {pk: row for pk, *row in db.execute("SELECT id, question, scope_id FROM benchmarks_case")}
        searched = {cases[pk][1] for pk in sets["static"]}
        episodes = db.execute("SELECT text, scope_id FROM benchmarks_episode")
        written = {text: "static" if scope in searched else "test" for text, scope in episodes}
    return written | {cases[pk][0]: name for name, ids in sets.items() for pk in ids}


def search(seed: int, kind: str) -> list[Counter]:
    """The calls of the seed and of each generation, by purpose and stage."""
    data, program = files(RECORDS)
    program.write_text(f"{KINDS[kind]}SEED = {seed}\n")
    script = ScriptedModels()
    script.reflect, script.answer = reflect, answer
    with ScriptedServer(script) as server:
        options = ("--static", CASES, "--test", 1, "--seed", seed)
        mstar("evolve", "--dataset", data, "--from", program, *options, **models(server))
    purpose, generations = purposes(data.parent), [Counter()]
    for call in server.calls:
        if "# Your reply" in call.text:
            generations += [Counter()] * ("# Your attempt" not in call.text)
        elif call.route not in ("models", "embeddings"):
            stage = "answer" if "<memory>" in call.text else "query" if "<request>" in call.text else "extract"
            generations[-1][purpose[re.findall(r"Episode \d+ \d+|Case \d+ \d+\?", call.text)[-1]], stage] += 1
    return generations


def within_the_formula(generation: int, calls: Counter) -> bool:
    touched = {stage_of(generation)} if generation else {"extract", "query"}
    most = {"extract": EPISODES * ("extract" in touched), "query": CASES * ("query" in touched), "answer": CASES}
    return all(calls["static", stage] <= limit for stage, limit in most.items())


def share(run: list[Counter], *wanted: str) -> float:
    spent = sum(count for calls in run for (purpose, _), count in calls.items() if purpose in wanted)
    return spent / (CANDIDATES * BUDGET)


if __name__ == "__main__":
    for kind in KINDS:
        runs = [search(seed, kind) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 5)]
        totals = [share(run, "static", "rotating", "confirm") for run in runs]
        parts = {name: sum(share(run, name) for run in runs) / len(runs) for name in ("static", "rotating", "confirm")}
        over = sum(not within_the_formula(*each) for run in runs for each in enumerate(run))
        print(
            f"{kind}: {sum(totals) / len(runs):.1%} of {BUDGET} a candidate ({min(totals):.1%} to {max(totals):.1%} "
            f"over {len(runs)} seeds): {', '.join(f'{name} {part:.1%}' for name, part in parts.items())}. "
            f"Candidates above the formula: {over}",
            flush=True,
        )
