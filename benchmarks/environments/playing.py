"""The agent's loop in a game. It has read its memory once, before the first move."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.environments.base import Environment, State
from benchmarks.traces import Move
from formats.records import CaseRecord
from mstar_runtime.chat import Message, Reply

RULES = "You are playing a text game. Each turn, reply with one command and nothing else."


@dataclass(frozen=True)
class Playthrough:
    moves: tuple[Move, ...]  # the first has no command, and holds the opening
    won: bool
    calls: tuple[str, ...]

    @property
    def transcript(self) -> str:
        return "\n".join(
            f"> {move.command}\n{move.observation}" if move.command else move.observation for move in self.moves
        )


def play(environment: Environment, case: CaseRecord, ask: Callable[[tuple[Message, ...]], Reply]) -> Playthrough:
    with environment.open(case) as game:
        state = game.start()
        moves, calls = [Move("", state.observation)], list[str]()
        while not (state.won or state.over) and len(calls) < environment.max_steps:
            reply = ask(_messages(moves, state))
            command = command_in(reply.text, state.commands)
            state = game.step(command)
            moves.append(Move(command, state.observation))
            calls.append(reply.key)
    return Playthrough(tuple(moves), state.won, tuple(calls))


def command_in(reply: str, admissible: tuple[str, ...]) -> str:
    """Find the command in a reply, which models wrap in prose. The last admissible one named is the choice."""
    text = " ".join(reply.lower().split())
    named = [(text.rfind(each.lower()) + len(each), len(each), each) for each in admissible if each.lower() in text]
    return max(named)[2] if named else reply.strip().split("\n")[-1].strip("> `\"'.")[:200] or "?"


def _messages(moves: list[Move], state: State) -> tuple[Message, ...]:
    messages = [Message("system", RULES)]
    for move in moves:
        if move.command:
            messages.append(Message("assistant", move.command))
        messages.append(Message("user", move.observation))
    choices = "\n\nYou can:\n" + "\n".join(state.commands) if state.commands else ""
    return (*messages[:-1], Message("user", state.observation + choices))
