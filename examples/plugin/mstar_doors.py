"""A format, an environment and a scorer. Each line of a .doors file is a room and the number of its exit: `red 2`."""

import re
from collections.abc import Sequence
from contextlib import nullcontext

from mstar_site.plugin import (
    CaseRecord,
    Contents,
    Door,
    EpisodeRecord,
    File,
    Game,
    Message,
    Options,
    Score,
    State,
    reading,
)


class DoorsFormat:
    def recognises(self, files: Sequence[File]) -> bool:
        return files[0].suffix == ".doors"

    def read(self, files: Sequence[File], options: Options) -> Contents:
        episodes, cases = [], []
        for number, line in enumerate(files[0].text().splitlines(), 1):
            with reading(f"{files[0].name}, line {number}"):
                room, door = line.split()
            episodes.append(EpisodeRecord("house", room, f"The way out of the {room} room is door {door}."))
            cases.append(CaseRecord("house", room, (Message("user", f"Leave the {room} room."),), extra={"door": door}))
        return Contents("doors", tuple(episodes), tuple(cases), scorer="games-won", environment="doors")


class Room:
    def __init__(self, case: CaseRecord) -> None:
        self.case = case

    def start(self) -> State:
        return State(self.case.question, commands=("open door 1", "open door 2", "open door 3"))

    def step(self, command: str) -> State:
        won = command == f"open door {self.case.extra['door']}"
        return State("Daylight." if won else "A wall.", won=won, over=True)


class Doors:
    max_steps = 1

    def open(self, case: CaseRecord) -> nullcontext[Game]:
        return nullcontext(Room(case))


class WithinTenPercent:
    label = "within 10%"
    description = "1 if the first number in the answer is within 10% of the expected one."

    def judge_calls(self, case: CaseRecord) -> int:
        return 0

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        found, expected = re.search(r"-?\d+(\.\d+)?", answer), float(case.answer)
        close = bool(found and abs(float(found[0]) - expected) <= 0.1 * abs(expected))
        return Score(float(close), f"The answer is {'' if close else 'not '}within 10% of {expected:g}.")
