"""Calls for 20 generations on 120 episodes and 60 static cases, against 250 a candidate. Run: python -m perf.calls

Scripted patches touch the logic (half), the query or the extraction (a quarter each), and make a program 0.10 worse,
no different or 0.03 better (a third each). A child answers a fifth of its cases differently from its parent by chance.
"""

import random
import re

from perf.evaluation import files, models
from perf.harness import mstar
from tests.scripted.models import NOTES, ScriptedModels, between, replacing
from tests.scripted.server import ScriptedServer

PROGRAM = NOTES.replace("KEEP = 3", "LEVEL = 0.5\nHISTORY = ''").replace(
    '"\\n".join(self.notes[-KEEP:])', "f'{LEVEL} {HISTORY}'"
)
STAGES = {"query": "INSTRUCTION_QUERY", "extract": "INSTRUCTION_KNOWLEDGE_ITEM"}


def reflect(brief: str) -> str:
    number = int(re.search(r"for generation (\d+)", brief)[1])
    stage, effect = ("logic", "query", "logic", "extract")[number % 4], (-0.10, 0, 0.03)[number % 3]
    level, history = re.search(r"^LEVEL = (.*)\nHISTORY = '(.*)'", brief, re.MULTILINE).groups()
    patch = replacing(
        f"LEVEL = {level}\nHISTORY = '{history}'",
        f"LEVEL = {float(level) + effect:.2f}\nHISTORY = '{history} {number}'",
    )
    line = stage in STAGES and re.search(rf"^{STAGES[stage]} = .*", brief, re.MULTILINE)[0]
    return patch + (replacing(line, f'{STAGES[stage]} = "Version {number}."') if line else "")


def answer(call) -> str:
    level, *history = between(call.text, "memory").split() or ["0"]
    question = call.messages[-1]["content"]
    redrawn = [step for step in history if random.Random(f"{question} {step}").random() < 0.2]
    return "yes" if random.Random(f"{question} {redrawn[-1:]} luck").random() < float(level) else "no"


if __name__ == "__main__":
    records = [{"scope": f"s{s}", "text": f"Episode {s} {n}"} for s in range(9) for n in range(20)]
    records += [{"scope": f"s{s}", "question": f"Case {s} {n}?", "answer": "yes"} for s in range(9) for n in range(50)]
    for racing in ("--no-racing", "--racing"):
        data, program = files(records)
        program.write_text(PROGRAM)
        script = ScriptedModels()
        script.reflect, script.answer = reflect, answer
        with ScriptedServer(script) as server:
            run = mstar(
                "evolve", "--dataset", data, "--from", program, "--static", 60, "--test", 1, racing, **models(server)
            )
        stopped = sum(each["status"] == "stopped" for each in run["programs"])
        print(
            f"{racing}: {run['calls']['sent']:,} calls for 21 candidates, "
            f"{run['calls']['sent'] / (21 * 250):.0%} of 250 each; {stopped} stopped early"
        )
