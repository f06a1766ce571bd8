"""Plays one game at a time, for orders that arrive as lines of JSON. Run as a script, by alfworld.py."""

import json
import os
import sys
from typing import Any


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the planner prints
    import textworld
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
    from textworld.envs.pddl import PddlEnv

    engine = AlfredDemangler(PddlEnv(textworld.EnvInfos(admissible_commands=True, won=True)))
    for line in sys.stdin:
        try:
            answer = _obey(engine, json.loads(line))
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a broken game raises anything
            answer = {"error": f"{type(error).__name__}: {error}"[:300]}
        print(json.dumps(answer), file=answers, flush=True)


def _obey(engine: Any, order: dict[str, Any]) -> dict[str, Any]:
    if "game" in order:
        engine.load(order["game"])
    state = engine.reset() if "game" in order else engine.step(order["command"])[0]
    observation = state.feedback.rpartition("=-")[2].strip()  # past the welcome banner
    return {"observation": observation, "commands": state["admissible_commands"], "won": bool(state["won"])}


if __name__ == "__main__":
    main()
