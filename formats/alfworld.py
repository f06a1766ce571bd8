"""ALFWorld: household tasks as text games. Training games give the episodes, and can be practised on."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from formats.base import Options, chosen_subset, reading
from formats.ids import fingerprint
from formats.records import CaseRecord, Contents, DataError, EpisodeRecord
from formats.source import File
from mstar_runtime.chat import Message

CREDIT = "ALFWorld, by Shridhar, Yuan, Côté, Bisk, Trischler and Hausknecht (ICLR 2021). MIT."
SCOPE = "household"
GAME, PLAN = "game.tw-pddl", "traj_data.json"
MAX_TRAINING_GAMES = 300
_GAME_KEYS = ("pddl_domain", "grammar", "pddl_problem")
_COMMANDS = {
    "GotoLocation": "go to {0}",
    "PickupObject": "take {0} from {place}",
    "CleanObject": "clean {0} with sinkbasin",
    "HeatObject": "heat {0} with microwave",
    "CoolObject": "cool {0} with fridge",
    "ToggleObject": "use {0}",
}

Trial = tuple[str, ...]  # split, task, trial


class Alfworld:
    def recognises(self, files: Sequence[File]) -> bool:
        return any(file.path.name in (GAME, PLAN) for file in files) or bool(_worked_files(files))

    def read(self, files: Sequence[File], options: Options) -> Contents:
        trials = defaultdict[Trial, dict[str, File]](dict)
        for file in (file for file in files if file.path.name in (GAME, PLAN)):
            trials[("", "", "", *file.path.parts)[-4:-1]][file.path.name] = file
        subset = chosen_subset(options, ["seen", "unseen"], "test split")
        splits = ("valid_seen", "valid_unseen") if not subset else (f"valid_{subset}",)
        training = "train" if any(trial[0] == "train" for trial in trials) else "valid_train"
        skipped: list[str] = []
        cases = list(_games(trials, [trial for trial in sorted(trials) if trial[0] in splits], skipped))
        known = sorted((trial for trial in trials if trial[0] == training), key=lambda trial: fingerprint(*trial))
        practice = [replace(case, practice=True) for case in islice(_games(trials, known, skipped), MAX_TRAINING_GAMES)]
        episodes = [_expert(case, plan) for case in practice if (plan := trials[tuple(case.id.split("/"))].get(PLAN))]
        moves = any("move {o} to" in case.extra["grammar"] for case in cases)
        episodes += (episode for file in _worked_files(files) for episode in _worked(file, moves))
        if not (cases or episodes):
            raise DataError(
                f"No playable ALFWorld game was found under a folder named for its split. {' '.join(skipped[:3])}"
            )
        more = [f"{len(skipped) - 10} more trials were skipped."] if len(skipped) > 10 else []
        return Contents(
            "alfworld", tuple(episodes), (*cases, *practice), "games-won", CREDIT, (*skipped[:10], *more), "alfworld"
        )


def _games(trials: dict[Trial, dict[str, File]], chosen: list[Trial], skipped: list[str]) -> Iterator[CaseRecord]:
    for trial in chosen:
        name, file = "/".join(trial), trials[trial].get(GAME)
        with reading(name):
            game = file.json() if file else {}
            if reason := _unplayable(name, game):
                skipped.append(f"Skipped {name}: {reason}.")
                continue
            if not (goal := re.search(r'Your task is to: [^"]*', game["grammar"])):
                raise ValueError("its grammar names no task")
            case = CaseRecord(
                SCOPE,
                name,
                (Message("user", goal[0]),),
                category=trial[1].partition("-")[0],
                extra={key: game[key] for key in _GAME_KEYS},
            )
        yield case


def _unplayable(name: str, game: dict[str, Any]) -> str:
    if not game:
        return "it has no game file"
    if "movable" in name or "Sliced" in name:
        return "the engine supports neither movable receptacles nor slicing"
    return "" if game.get("solvable") else "it is not marked as solvable"


def _expert(case: CaseRecord, plan: File) -> EpisodeRecord:
    """Write the expert's plan in the game's own dialect. It names kinds of things, and not their numbers."""
    put = "move {0} to {1}" if "move {o} to" in case.extra["grammar"] else "put {0} in/on {1}"
    commands = _COMMANDS | {"PutObject": put}
    lines, place = [case.question], ""
    with reading(plan.name):
        for step in plan.json()["plan"]["high_pddl"]:
            action, arguments = step["discrete_action"]["action"], step["discrete_action"]["args"]
            place = arguments[0] if action == "GotoLocation" else place
            if command := commands.get(action):
                lines.append("> " + command.format(*arguments, place=place))
    return EpisodeRecord(SCOPE, case.id, "\n".join(lines), outcome="success")


def _worked_files(files: Sequence[File]) -> list[File]:
    return [
        file
        for file in files
        if file.suffix == ".json" and file.path.name != PLAN and file.size < 10**6 and file.mentions("act_put_0")
    ][:1]


def _worked(file: File, moves: bool) -> Iterator[EpisodeRecord]:
    """Yield ReAct's worked episodes (Yao et al., ICLR 2023), without their written thoughts."""
    with reading(file.name):
        texts = {key: text.strip() for key, text in file.json().items() if key.startswith("act_")}
    for key, text in texts.items():
        yield EpisodeRecord(
            SCOPE, key, re.sub(r"> put (.+) in/on ", r"> move \1 to ", text) if moves else text, outcome="success"
        )
