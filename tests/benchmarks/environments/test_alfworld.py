"""Real games, on TextWorld's engine. MSTAR_TEST_ALL_GAMES=1 plays all 72, and not one of each type."""

import os
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.data import datasets
from benchmarks.environments import ENVIRONMENTS
from benchmarks.environments.playing import play
from mstar_runtime.chat import Reply
from mstar_runtime.errors import RequestFault
from tests.formats.test_samples import read
from tests.needs import lacking
from tests.scripted.models import NOTES


@pytest.fixture
def games(samples):
    if not find_spec("alfworld"):
        lacking("the alfworld extra is not installed: ./run install-alfworld")
    return read(samples / "alfworld")


TOOLS = {"clean": "sinkbasin", "heat": "microwave", "cool": "fridge"}


def whereabouts(case):
    """What the expert knows and a player does not: each thing's receptacle, by the names that the game shows."""
    from alfworld.agents.utils.misc import Demangler

    problem = case.extra["pddl_problem"].lower().partition("(:init")[2].partition("(:goal")[0]
    names = Demangler(game_infos={key: SimpleNamespace(id=key) for key in re.findall(r"\w+_bar_\w+", problem)})
    return [
        tuple(map(names.demangle_alfred_name, pair)) for pair in re.findall(r"\(inreceptacle (\w+) (\w+)\)", problem)
    ]


def wishes(case):
    """Patterns for the commands to give, in order. One that is not admissible is passed over."""
    kind, thing, _, goal = case.id.split("/")[1].lower().split("-")[:4]
    places = whereabouts(case)
    found = {name: place for name, place in places if name.split()[0] == thing}
    for name in sorted(found, key=lambda name: found[name].startswith(goal))[: 2 if "two" in kind else 1]:
        for place in (place for each, place in places if each == name):
            yield from (f"go to {place}", f"open {place}", f"take {name} from .*")
        for verb, tool in ((verb, tool) for verb, tool in TOOLS.items() if verb in kind):
            yield from (f"go to {tool} 1", f"{verb} {name} with .*")
        if kind.startswith("look"):
            yield from (
                step for lamp, place in places if lamp.startswith(goal) for step in (f"go to {place}", f"use {lamp}")
            )
        yield from (f"go to {goal} 1", f"open {goal} 1", f"(put|move) {name} (in/on|to) {goal} 1")


def played_by_the_expert(case):
    plan = wishes(case)

    def choose(messages):
        admissible = messages[-1].content.partition("You can:\n")[2].split("\n")
        commands = (command for wish in plan for command in admissible if re.fullmatch(wish, command))
        return Reply(f"I think that I should {next(commands, 'look')}.")

    return play(ENVIRONMENTS["alfworld"], case, choose)


@pytest.mark.timeout(1_800)
def test_a_scripted_expert_wins_through_our_loop(games):
    chosen = (
        games.cases
        if os.environ.get("MSTAR_TEST_ALL_GAMES")
        else {case.category: case for case in games.cases}.values()
    )
    assert [case.id for case in chosen if not played_by_the_expert(case).won] == []


def test_the_current_dialect_is_played_too(games):
    import alfworld

    case = next(case for case in games.cases if case.category == "pick_and_place_simple")
    grammar = Path(alfworld.ALFRED_TWL2_PATH).read_text().replace("UNKNOWN GOAL", case.question.partition(": ")[2])
    game = played_by_the_expert(
        replace(
            case, extra={**case.extra, "grammar": grammar, "pddl_domain": Path(alfworld.ALFRED_PDDL_PATH).read_text()}
        )
    )
    assert game.won is True
    assert bool(re.match(r"move .+ to ", game.moves[-1].command))


def test_a_broken_game_is_not_measured(games):
    with pytest.raises(RequestFault, match="cannot be played"):
        play(
            ENVIRONMENTS["alfworld"],
            replace(games.cases[0], extra={**games.cases[0].extra, "pddl_problem": "(oops"}),
            Reply,
        )


def test_a_short_evolution_reaches_its_verdict_and_a_page_replays_a_game(world, games, monkeypatch):
    monkeypatch.setattr(type(ENVIRONMENTS["alfworld"]), "max_steps", 2)
    world.script.answer = lambda call: call.messages[-1]["content"].split("\n")[-1]
    dataset = datasets.store(world.team, "alfworld", games)
    run = world.evolve(
        dataset,
        seeds=[world.program(NOTES.replace("item.fact", "raw_text"))],
        generations=1,
        static=1,
        rotating=1,
        test=1,
    )
    assert run.verdict.best.score == 0
    page = world.client().get(run.verdict.best.results.get().get_absolute_url()).text
    assert all(words in page for words in ("The game", "Not won in 2 steps", "Your task is to"))
